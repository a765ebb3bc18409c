// Matrix products, convolutions and attention.

#include <algorithm>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/operators/openvino/layers.h"
#include "exact/product.h"
#include "exact/scalar.h"
#include "exact/window.h"

namespace whydiff::exact::openvino {
namespace {

Tensor turned(const Tensor& matrices) {
  const Index rank = std::ssize(matrices.shape());
  return rank < 2 ? matrices : with_axis_moved(matrices, rank - 1, rank - 2);
}

const char* turning_flag(std::size_t input) { return input == 0 ? "transpose_a" : "transpose_b"; }

Outputs matmul(const Call& call) {
  const auto operand = [&](Index input) {
    return Value(call.flag(turning_flag(input)) ? turned(call.tensor(input)) : call.tensor(input), call.type(input));
  };
  const bool has_plain_weights = is_float(call.type(0)) && call.rank(0) > 0 && call.rank(1) == 2 &&
                                 !call.flag("transpose_a") && call.flag("transpose_b");
  if (!has_plain_weights) return standard(call, "MatMul", {operand(0), operand(1)});
  // Gemm reads the weights where they lie, without a turned copy.
  const Shape& shape = call.shape(0);
  const Index last = call.rank(0) - 1;
  const Value rows(call.tensor(0).reshaped({count_of(shape, 0, last), shape.back()}), call.type(0));
  const Value y = standard(call, "Gemm", {rows, call.input(1)}, {{"transB", Index{1}}});
  return Value(y.tensor.reshaped(with_extent(shape, last, call.shape(1)[0])), y.type);
}

/// 1 for an axis that the input lacks.
double extent_from_end(const terms::Use& use, std::size_t input, std::size_t place) {
  if (input >= use.inputs.size() || use.inputs[input].shape().size() < place) return 1;
  return *(use.inputs[input].shape().end() - static_cast<Index>(place));
}

double matrix_row(const terms::Use& use) {
  const bool is_turned =
      use.node.get<Index>("transpose_a", 0) != 0 && !use.inputs.empty() && use.inputs[0].shape().size() > 1;
  return extent_from_end(use, 0, is_turned ? 2 : 1);
}

std::optional<Index> matrix_channels(const Node& node, std::size_t input, Index rank) {
  if (rank < 2) return std::nullopt;
  return (input == 0) == (node.get<Index>(turning_flag(input), 0) != 0) ? rank - 1 : rank - 2;
}

/// Weights whose first axis counts the groups, with that axis merged into the next.
Tensor ungrouped(const Tensor& weights) {
  return weights.reshaped(followed_by({count_of(weights.shape(), 0, 2)}, part_of(weights.shape(), 2)));
}

Value ungrouped_weights(const Call& call, Attributes& attributes) {
  attributes["group"] = call.shape_of_rank_at_least(1, 4)[0];
  return {ungrouped(call.tensor(1)), call.type(1)};
}

Outputs group_convolution(const Call& call) {
  Attributes attributes = attributes_among(call, {"auto_pad", "dilations", "pads", "strides"});
  const Value weights = ungrouped_weights(call, attributes);
  return standard(call, "Conv", {call.input(0), weights}, attributes);
}

/// The padding that leaves the output with the extents that the third input gives.
Shape pads_for_output(const Call& call, const Shape& kernel) {
  const std::size_t rank = kernel.size();
  const Shape input = part_of(call.shape_of_rank(0, std::ssize(kernel) + 2), 2);
  const Window window = window_attributes(call, kernel, rank);
  const Shape extra = spatial_attribute(call, "output_padding", rank, 0);
  const Shape output = call.list(2);
  require(output.size() == rank, "output_shape must have an entry for each spatial axis");
  const bool odd_goes_first = call.node().get<std::string>("auto_pad", "") == "SAME_UPPER";
  Shape pads(2 * rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    require(output[axis] > 0, "output_shape must be positive");
    const Index total = window.strides[axis] * (input[axis] - 1) + window.span(axis) + extra[axis] - output[axis];
    pads[axis] = odd_goes_first ? total - total / 2 : total / 2;
    pads[rank + axis] = total - pads[axis];
    if (total < 0 || (!call.has_attribute("auto_pad") && pads[axis] != window.pads_before[axis]))
      throw Unsupported("OpenVINO and its specification disagree on the padding that this output_shape leaves");
  }
  return pads;
}

template <bool IsGrouped>
Outputs backprop(const Call& call) {
  // Without an output_shape, automatic padding is none.
  Attributes attributes = attributes_among(call, {"dilations", "output_padding", "pads", "strides"});
  const Value weights = IsGrouped ? ungrouped_weights(call, attributes) : call.input(1);
  require(weights.tensor.shape().size() > 2, "the weights have no spatial axes");
  if (call.has(2)) attributes["pads"] = pads_for_output(call, part_of(weights.tensor.shape(), 2));
  return standard(call, "ConvTranspose", {call.input(0), weights}, attributes);
}

/// One group's terms.
template <terms::Counter Count>
double in_group(const terms::Use& use) {
  if (use.inputs.size() < 2 || use.inputs[1].shape().empty()) return 0;
  // Only the shapes are read.
  const std::vector inputs{use.inputs[0], Tensor(DType::u8, part_of(use.inputs[1].shape(), 1), nullptr)};
  return Count({use.node, inputs, use.output, use.opset});
}

Reals attention_scores(const Call& call) {
  const Index size = call.shape_of_rank_at_least(0, 2).back();
  call.shape_of_rank_at_least(1, 2);
  const double scale = call.has(4) ? call.real(4) : 1 / std::sqrt(static_cast<double>(size));
  const Reals products(matrix_product(call.float_input(0).tensor, turned(call.float_input(1).tensor), DType::f64,
                                      multiplier(call.sums())));
  Reals scores = mapped(products, [=](double x) { return x * scale; });
  if (call.flag("causal")) {
    const Index keys = scores.shape().back();
    const Index queries = *(scores.shape().end() - 2);
    for (Index i = 0; i < scores.size(); ++i) scores[i] -= i % keys > i / keys % queries ? kInf : 0;
    return scores;
  }
  if (!call.has(3)) return scores;
  const bool is_choice = call.type(3) == DType::boolean;
  return combined<double>(scores.tensor(), call.tensor(3), [=](double score, double mask) {
    if (!is_choice) return score + mask;
    return mask != 0 ? score : score - kInf;
  });
}

Outputs attention(const Call& call) {
  Reals weights = attention_scores(call);
  const Index last = std::ssize(weights.shape()) - 1;
  const Index keys = weights.shape().back();
  if (call.has(5)) {
    // A sink takes its share of the attention, and gives no value.
    const Value sinks(broadcast_to(call.reals(5).tensor(), with_extent(weights.shape(), last, 1)));
    weights = Reals::copy_of(concatenated({Value(weights.tensor()), sinks}, last).tensor);
  }
  const Index length = weights.shape().back();
  for (Index i = 0; i * length < weights.size(); ++i) {
    const std::span<double> row = weights.row(i, length);
    if (maximum_of(row) == -kInf && open_answer(call, {"attention to no key at all", {"NaN", "zeros"}}) == 1) {
      std::ranges::fill(row, 0);
    } else {
      softmax_in_place(row, call.sums());
    }
  }
  const Tensor of_keys = length == keys ? weights.tensor() : sliced(weights.tensor(), last, 0, keys);
  call.shape_of_rank_at_least(2, 2);
  return Value(matrix_product(of_keys, call.float_input(2).tensor, DType::f64, multiplier(call.sums())), call.type(0));
}

double size_or_keys(const terms::Use& use) { return std::max(extent_from_end(use, 0, 1), extent_from_end(use, 1, 2)); }

constexpr Description product(terms::Counter count, terms::ChannelFinder channels) {
  return {.kind = Kind::product, .factors = {0, 1}, .terms = count, .channels = channels};
}

constexpr std::string_view kBackprop = "auto_pad dilations output_padding pads strides";

constexpr Operator kProductLayers[] = {
    {"ConvolutionBackpropData", backprop<false>, product(terms::transposed_filter, terms::channels_second), 3,
     kBackprop},
    {"GroupConvolution", group_convolution, product(in_group<terms::filter>, terms::channels_first), 2,
     "auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations pads strides"},
    {"GroupConvolutionBackpropData", backprop<true>, product(in_group<terms::transposed_filter>, terms::channels_first),
     3, kBackprop},
    {"MatMul", matmul, product(matrix_row, matrix_channels), 2, "transpose_a:flag transpose_b:flag"},
    {"ScaledDotProductAttention",
     attention,
     {.kind = Kind::product, .properties = kApproximated, .settings = {4}, .factors = {0, 1, 2}, .terms = size_or_keys},
     6,
     "causal:flag"},
};

}  // namespace

Family product_layers() { return kProductLayers; }

}  // namespace whydiff::exact::openvino
