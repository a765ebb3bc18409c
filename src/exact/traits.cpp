#include "exact/traits.h"

#include <algorithm>

#include "exact/registry.h"
#include "ir/operators.h"

namespace whydiff::traits {
namespace {

using namespace exact;

/// As many as in a large model's products.
constexpr double kUnknownTerms = 4096;

Description description_of(const Node& node) {
  const Operator* row = row_of(node);
  if (row == nullptr) return {};
  Description description = row->description;
  if (description.amend != nullptr) description.amend(node, description);
  return description;
}

bool has_any(const Description& description, std::uint32_t properties) {
  return (description.properties & properties) != 0;
}

bool has_any(const Node& node, std::uint32_t properties) { return has_any(description_of(node), properties); }

/// Whether it is a vendor's, and nothing here says how it computes.
bool is_opaque(const Node& node) { return !node.domain.empty() && !has_operator(node); }

}  // namespace

Kind kind_of(const Node& node) { return description_of(node).kind; }

std::optional<DType> cast_type(const Node& node) {
  return is_cast(node) ? dtype_from_onnx(node.get<std::int64_t>("to", 0)) : std::nullopt;
}

bool copies(const Node& node) { return has_any(node, kCopies); }
bool rearranges(const Node& node) { return has_any(node, kRearranges | kCopies); }

bool is_elementwise(const Node& node) {
  const Description it = description_of(node);
  return it.kind == Kind::arithmetic || it.kind == Kind::function || has_any(it, kElementwise);
}

bool convolves_densely(const Node& node) {
  const auto is_all_ones = [&](const char* attribute) {
    return std::ranges::all_of(node.get<std::vector<std::int64_t>>(attribute, {}), [](auto step) { return step == 1; });
  };
  return description_of(node).terms == terms::filter && is_all_ones("strides") && is_all_ones("dilations");
}

bool scales(const Node& node) { return has_any(node, kScales); }
bool scales_channels(const Node& node) { return has_any(node, kScalesChannels); }
bool counts(const Node& node) { return has_any(node, kCounts); }
bool is_periodic(const Node& node) { return has_any(node, kPeriodic); }
bool may_draw_random_numbers(const Node& node) { return has_any(node, kMayDraw); }

bool can_run_in_f16(const Node& node, std::int64_t opset) {
  // The statistics that a normalization gives have a type of their own.
  const bool gives_statistics = normalizes(node) && node.outputs.size() > 1;
  return opset >= description_of(node).f16_since && !gives_statistics && !is_quantized(node) &&
         !node.attributes.contains("dtype");
}

bool passes_on(const Node& node, std::size_t input) {
  const Description it = description_of(node);
  return (it.kind == Kind::move || it.kind == Kind::cast) && it.data.contains(input);
}

bool is_setting(const Node& node, std::size_t input) { return description_of(node).settings.contains(input); }
bool has_own_type(const Node& node, std::size_t input) { return description_of(node).own_types.contains(input); }
bool is_factor(const Node& node, std::size_t input) { return description_of(node).factors.contains(input); }

std::optional<std::int64_t> output_channel_axis(const Node& node, std::size_t input, std::int64_t rank) {
  const Description it = description_of(node);
  return it.factors.contains(input) && it.channels != nullptr ? it.channels(node, input, rank) : std::nullopt;
}

std::optional<std::int64_t> indexed_axis(const Node& node, std::size_t input) {
  return input == 1 && has_any(node, kLooksUp) ? std::optional(node.get<std::int64_t>("axis", 0)) : std::nullopt;
}

std::optional<std::size_t> result_shape_input(const Node& node) {
  const std::optional<std::size_t> input = description_of(node).result_shape;
  const bool is_given = input && *input < node.inputs.size() && !node.inputs[*input].empty();
  return is_given && !node.attributes.contains("axes") ? input : std::nullopt;
}

bool quantizes(const Node& node) {
  const Description it = description_of(node);
  return it.kind == Kind::quantizer || it.result_scale.has_value();
}

bool is_quantizer(const Node& node) {
  const Description it = description_of(node);
  return it.kind == Kind::quantizer && it.result_scale.has_value();
}

bool quantizes_operands(const Node& node) { return has_any(node, kQuantizesOperands); }

bool is_quantized(const Node& node) {
  return quantizes(node) || dequantizes(node) || has_any(node, kIntegerOperands | kQuantizesOperands);
}

std::optional<std::size_t> result_scale_input(const Node& node) { return description_of(node).result_scale; }

bool is_exact(const Model& model, const Node& node) {
  const Kind kind = kind_of(node);
  if (kind != Kind::unknown) return kind <= Kind::control;
  return model.functions.contains({node.domain, node.op_type});
}

bool keeps_integers(const Node& node) { return has_any(node, kKeepsIntegers); }
bool may_cancel(const Node& node) { return multiplies(node) || has_any(node, kCancels); }

bool has_steps(const Node& node) {
  return kind_of(node) == Kind::comparison || quantizes(node) || has_any(node, kSteps | kQuantizesOperands) ||
         std::ranges::any_of(subgraphs_of(node),
                             [](const Graph* graph) { return std::ranges::any_of(graph->nodes, has_steps); });
}

bool has_limited_domain(const Node& node) { return has_any(node, kLimitedDomain); }
bool may_discard_nan(const Node& node) { return reads_only_shape(node) || has_any(node, kDiscardsNan); }

bool is_approximated(const Node& node) {
  return kind_of(node) == Kind::function || has_absolute_error(node) || has_any(node, kApproximated);
}

bool has_absolute_error(const Node& node) { return is_opaque(node) || has_any(node, kAbsoluteError); }

bool has_formula(const Node& node) { return is_approximated(node) || normalizes(node) || blends(node); }

bool may_work_in_half(const Node& node) { return has_any(node, kMayWorkInHalf); }

bool may_sum_in_half(const Node& node) { return has_any(node, kMaySumInHalf); }

bool rounds_coordinates(const Node& node) { return has_any(node, kRoundsCoordinates); }

double terms_summed(const Node& node, const std::vector<Tensor>& inputs, const Shape& output, std::int64_t opset) {
  const Description it = description_of(node);
  if (it.terms != nullptr) return it.terms({node, inputs, output, opset});
  const bool may_sum = it.kind == Kind::unknown || it.kind == Kind::product || it.kind == Kind::reduction ||
                       it.kind == Kind::normalization;
  return may_sum && is_opaque(node) ? kUnknownTerms : 0;
}

std::size_t main_output(const Node& node) {
  return node.domain == "ai.onnx.ml" && node.op_type.ends_with("Classifier") && node.outputs.size() > 1 ? 1 : 0;
}

bool blends(const Node& node) {
  return kind_of(node) == Kind::interpolation && node.get<std::string>("mode", "nearest") != "nearest";
}

bool only_converts_or_moves(const Model& model, const Node& node) {
  return is_quantizer(node) || dequantizes(node) || is_exact(model, node);
}

}  // namespace whydiff::traits
