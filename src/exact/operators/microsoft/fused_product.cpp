// Products with the transposes before them, or the activation after them, fused in.

#include "exact/elementwise.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/traits.h"

namespace whydiff::exact::microsoft {
namespace {

/// The operator that the attribute names, as a node with nothing else.
Node activation_of(const Node& node) {
  const std::string name = node.get<std::string>("activation", "");
  return {.op_type = name.empty() ? "Identity" : name};
}

Value activated(const Call& call, const Value& x, Attributes attributes) {
  const Node activation = activation_of(call.node());
  if (!traits::is_elementwise(activation) && !traits::copies(activation))
    throw Unsupported(fmt::format("{} with activation={} is not implemented", call.op_type(), activation.op_type));
  // A kernel that drops the activation drops its parameters too.
  if (traits::copies(activation)) return x;
  return standard(call, activation.op_type, {x}, std::move(attributes));
}

/// Those that come as activation_alpha and the like.
Attributes prefixed_parameters(const Call& call) {
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (call.has_attribute("activation_" + name)) parameters[name] = call.float_attribute("activation_" + name, 0);
  }
  return parameters;
}

/// Those that come as a list.
Attributes listed_parameters(const Call& call) {
  const std::vector<double> values = call.floats_attribute("activation_params");
  const Names names = activation_of(call.node()).op_type == "Clip" ? Names{"min", "max"} : Names{"alpha", "beta"};
  require(values.size() <= names.size(), "it has too many activation_params");
  Attributes parameters;
  for (std::size_t i = 0; i < values.size(); ++i) parameters[names[i]] = values[i];
  return parameters;
}

Outputs fused_conv(const Call& call, bool channels_last) {
  const auto channels_first = [&](Index position) {
    const Index rank = std::ssize(call.shape_of_rank_at_least(position, 3));
    const Value& x = call.float_input(position);
    return channels_last ? Value(with_axis_moved(x.tensor, rank - 1, 1), x.type) : x;
  };
  Value y = standard(call, "Conv", {channels_first(0), channels_first(1), optional_input(call, 2)},
                     attributes_among(call, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  if (channels_last) y.tensor = with_axis_moved(y.tensor, 1, call.rank(0) - 1);
  if (call.has(3)) y = sum_of(y, Value(broadcast_to(call.float_input(3).tensor, y.tensor.shape())));
  return activated(call, y, listed_parameters(call));
}

Outputs conv_transpose_with_dynamic_pads(const Call& call) {
  Attributes attributes = call.node().attributes;
  if (call.has(2)) attributes["pads"] = call.list(2);
  return standard(call, "ConvTranspose", {call.input(0), call.input(1), optional_input(call, 3)}, attributes);
}

Outputs fused_gemm(const Call& call) {
  const Value y = standard(call, "Gemm", {call.input(0), call.input(1), optional_input(call, 2)},
                           attributes_among(call, {"alpha", "beta", "transA", "transB"}));
  return activated(call, y, prefixed_parameters(call));
}

Value turned_factor(const Call& call, Index position, const std::string& side) {
  Value x = call.float_input(position);
  const Index rank = call.rank(position);
  if (call.flag("transBatch" + side)) {
    call.shape_of_rank_at_least(position, 3);
    x.tensor = with_axis_moved(x.tensor, 0, rank - 2);
  }
  if (call.flag("trans" + side) && rank > 1) x.tensor = with_axis_moved(x.tensor, rank - 1, rank - 2);
  return x;
}

Outputs fused_matmul(const Call& call) {
  const Reals product(standard(call, "MatMul", {turned_factor(call, 0, "A"), turned_factor(call, 1, "B")}).tensor);
  const double alpha = call.float_attribute("alpha", 1);
  return activated(call, mapped(product, [=](double x) { return alpha * x; }).as(call.type(0)),
                   prefixed_parameters(call));
}

Outputs gemm_fast_gelu(const Call& call) {
  const Value product = standard(call, "MatMul", {call.float_input(0), call.float_input(1)});
  return standard(call, "Gelu", {plus_bias(call, product, 2)}, {{"approximate", "tanh"}});
}

double turned_row(const terms::Use& use) {
  if (use.node.get<Index>("transA", 0) == 0 || use.inputs.empty() || use.inputs[0].shape().size() < 2)
    return extent(use, 0, -1);
  return extent(use, 0, use.node.get<Index>("transBatchA", 0) != 0 ? 0 : -2);
}

std::optional<Index> turned_channels(const Node& node, std::size_t input, Index rank) {
  const std::optional<Index> axis = terms::matrix_channels(node, input, rank);
  const bool moves_rows = node.get<Index>(input == 0 ? "transBatchA" : "transBatchB", 0) != 0;
  return moves_rows && axis == rank - 2 ? 0 : axis;
}

/// It rounds as its activation does.
void with_activation(const Node& node, Description& description) {
  const Node activation = activation_of(node);
  if (traits::is_approximated(activation)) description.properties |= kApproximated;
  if (traits::has_absolute_error(activation)) description.properties |= kAbsoluteError;
  if (traits::has_steps(activation)) description.properties |= kSteps;
}

constexpr Description product(terms::Counter count, terms::ChannelFinder channels, std::uint32_t properties = 0) {
  return {.kind = Kind::product,
          .properties = properties,
          .factors = {0, 1},
          .terms = count,
          .channels = channels,
          .amend = with_activation};
}

constexpr Description kConv = product(terms::filter, terms::channels_first);
constexpr Description kMatMul = product(turned_row, turned_channels);

constexpr std::string_view kConvAttributes =
    "activation:Identity|Relu|Sigmoid|Tanh auto_pad:SAME_UPPER|SAME_LOWER|VALID activation_params dilations group "
    "kernel_shape pads strides";
constexpr std::string_view kMatMulAttributes = "transA:flag transB:flag transBatchA:flag transBatchB:flag alpha:real";

constexpr Operator kFusedProductOperators[] = {
    {"ConvTransposeWithDynamicPads", conv_transpose_with_dynamic_pads,
     product(terms::transposed_filter, terms::channels_second), 4,
     "auto_pad dilations group kernel_shape output_padding strides"},
    {"FusedConv", [](const Call& call) { return fused_conv(call, false); }, kConv, 4, kConvAttributes},
    {"FusedGemm", fused_gemm, kMatMul, 3,
     "activation:Identity|Relu|Sigmoid|Tanh transA:flag transB:flag alpha:real beta:real activation_alpha:real "
     "activation_beta activation_gamma"},
    {"FusedMatMul", fused_matmul, kMatMul, 2, kMatMulAttributes},
    {"FusedMatMulActivation", fused_matmul, kMatMul, 2,
     "activation:Identity transA:flag transB:flag transBatchA:flag transBatchB:flag alpha:real activation_alpha "
     "activation_beta activation_gamma"},
    {"GemmFastGelu", gemm_fast_gelu, product(terms::matrix_row, terms::matrix_channels, kAbsoluteError), 3},
    {"NhwcConv", [](const Call& call) { return fused_conv(call, true); }, kConv, 3,
     "auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape pads strides"},
    {"TransposeMatMul", fused_matmul, kMatMul, 2, kMatMulAttributes},
};

}  // namespace

Family fused_product_operators() { return kFusedProductOperators; }

}  // namespace whydiff::exact::microsoft
