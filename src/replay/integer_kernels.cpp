#include "replay/integer_kernels.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "exact/layout.h"
#include "exact/traits.h"

namespace whydiff {
namespace {

constexpr double kLowest = -128;
constexpr double kHighest = 127;
/// In steps. Calibration sees the converter's own floats, and moves the range so that zero is a level.
constexpr double kShortOfRange = 4;
/// Of a tensor's values. Legal errors push fewer past a calibrated range.
constexpr double kLeastSaturated = 0.01;

/// Nothing unless the node has that input, as one number.
std::optional<Tensor> scalar_input(const Truth& truth, const Node& node, std::size_t input) {
  if (input >= node.inputs.size()) return std::nullopt;
  const std::string& name = node.inputs[input];
  const auto& weights = truth.model.graph.initializers;
  if (!weights.contains(name) && !truth.tensors.contains(name)) return std::nullopt;
  Tensor tensor = weights.contains(name) ? weights.at(name) : load(truth.tensors, name);
  return tensor.size() == 1 ? std::optional(std::move(tensor)) : std::nullopt;
}

bool is_8_bit(const std::optional<Tensor>& zero) {
  return zero && (zero->dtype() == DType::u8 || zero->dtype() == DType::i8);
}

/// The scale of a tensor that is dequantized from integers of so many bytes.
std::optional<double> scale_of(const Truth& truth, const std::string& tensor, std::size_t bytes = 1) {
  const std::optional<std::size_t> maker = truth.edges.producer(tensor);
  if (!maker || !traits::dequantizes(truth.node(*maker))) return std::nullopt;
  const std::optional<Tensor> scale = scalar_input(truth, truth.node(*maker), 1);
  const std::optional<Tensor> zero = scalar_input(truth, truth.node(*maker), 2);
  const bool has_that_size = bytes == 1 ? is_8_bit(zero) : zero && size_of(zero->dtype()) == bytes;
  return scale && scale->at(0) > 0 && has_that_size ? std::optional(scale->at(0)) : std::nullopt;
}

/// Only for a tensor of which scale_of knows the scale. How far its zero point is from the middle of its type.
double shift_of(const Truth& truth, const std::string& tensor) {
  const Tensor zero = scalar_input(truth, truth.node(truth.edges.producer(tensor).value()), 2).value();
  return zero.at(0) + (zero.dtype() == DType::u8 ? kLowest : 0);
}

/// An activation that would lose more of its range, such as half after a ReLU, was simply read as the wrong type.
bool may_be_signed(const Truth& truth, const std::string& tensor) {
  return scale_of(truth, tensor) &&
         (truth.edges.is_constant(tensor) || std::abs(shift_of(truth, tensor)) <= -kLowest / 2);
}

/// Calibration seldom ends a fine grid at two whole numbers, but a Clip that was folded into its quantizer does.
bool is_folded_clip(double lowest_level, double scale) {
  constexpr double kCoarsest = 1.0 / 32;
  const auto is_whole = [&](double level) { return std::abs(std::remainder(level * scale, 1)) < 1.5 * scale; };
  return scale < kCoarsest && is_whole(lowest_level) && is_whole(lowest_level + kHighest - kLowest);
}

bool has_few_levels(const Tensor& tensor) {
  constexpr std::size_t kFew = 8;
  std::set<double> levels;
  for (std::int64_t i = 0; i < tensor.size() && levels.size() < kFew; ++i) {
    if (!std::isfinite(tensor.at(i))) return false;
    levels.insert(tensor.at(i));
  }
  return levels.size() < kFew;
}

std::pair<double, double> range_with_zero(const Tensor& tensor) {
  std::pair range{0.0, 0.0};
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    range = {std::min(range.first, tensor.at(i)), std::max(range.second, tensor.at(i))};
  return range;
}

Tensor clipped_to_signed(const Tensor& activation, double scale) {
  Tensor result = rounded_to(activation, DType::f64);
  for (double& value : result.writable<double>()) value = std::clamp(value, kLowest * scale, kHighest * scale);
  return result;
}

Tensor rescaled_to_signed(const Tensor& weights, double scale, std::int64_t axis, double slip) {
  exact::Reals channels = exact::Reals::copy_of(exact::with_axis_moved(weights, axis, 0));
  const std::int64_t count = channels.shape()[0];
  for (std::int64_t i = 0; i < count; ++i) {
    const std::span<double> channel = channels.row(i, channels.size() / count);
    for (double& value : channel) value = std::nearbyint(value / scale);
    const auto [low, high] = std::ranges::minmax(channel);
    const double stretch = std::max({1.0, low / kLowest, high / kHighest});
    for (double& level : channel) level = std::round(level / stretch * (1 + slip)) * stretch * scale;
  }
  return exact::with_axis_moved(channels.tensor(), 0, axis);
}

}  // namespace

std::vector<Scenario> with_signed_factors(const Truth& truth, const Scenario& step, double slip) {
  std::vector<Scenario> scenarios;
  for (const std::size_t factor : {1, 0}) {
    const auto is_narrowed = [&truth, factor](const Node& node) {
      return factor < node.inputs.size() && traits::is_factor(node, factor) &&
             may_be_signed(truth, node.inputs[factor]);
    };
    const auto product =
        std::ranges::find_if(step.nodes, [&](std::size_t position) { return is_narrowed(truth.node(position)); });
    if (product == step.nodes.end()) continue;
    Scenario& scenario = scenarios.emplace_back(step);
    scenario.arithmetic.fused.insert(truth.node(*product).inputs[factor]);
    scenario.hooks.on_input = [&truth, factor, is_narrowed, slip](const Node& node, std::size_t position,
                                                                  const exact::Value& value) {
      if (position != factor || value.tensor.size() == 0 || !is_narrowed(node)) return value;
      const double scale = scale_of(truth, node.inputs[factor]).value();
      const auto axis = traits::output_channel_axis(node, factor, std::ssize(value.tensor.shape()));
      const bool is_rescaled = axis && truth.edges.is_constant(node.inputs[factor]);
      return exact::Value(
          is_rescaled ? rescaled_to_signed(value.tensor, scale, *axis, slip) : clipped_to_signed(value.tensor, scale),
          value.type);
    };
  }
  return scenarios;
}

void disturb_second_factor(const Truth& truth, const Arithmetic& arithmetic, const std::string& factor,
                           std::span<double> values, const std::function<double()>& draw) {
  if (const std::optional<double> fine = scale_of(truth, factor, 2)) {
    for (double& value : values) value += draw() * *fine * (kHighest - kLowest) / 4;
  }
  if (!arithmetic.fused.contains(factor) || !may_be_signed(truth, factor)) return;
  const double scale = scale_of(truth, factor).value();
  const double shift = shift_of(truth, factor);
  const double end = (shift < 0 ? kLowest : kHighest) - shift;
  // All of them lie beyond the same end, so they do not average out.
  const double together = draw();
  for (double& value : values) {
    if (std::nearbyint(value / scale) == end) value += (together + draw()) * shift * scale / 4;
  }
}

exact::Hooks requantizing_second_factors(const Truth& truth, const exact::Hooks& base) {
  exact::Hooks hooks = base;
  hooks.on_input = [&truth, base](const Node& node, std::size_t position, const exact::Value& given) {
    exact::Value value = base.on_input(node, position, given);
    if (position != 1 || !is_float_factor(truth, node, position) || truth.edges.is_constant(node.inputs[position]) ||
        !is_float(value.type) || value.tensor.size() == 0) {
      return value;
    }
    return exact::Value(on_grid(value.tensor, 0, {.scales = WeightGrid::Scales::per_tensor}, 0), value.type);
  };
  return hooks;
}

bool is_wrong_where_saturated(const Truth& truth, const Recording& recording, const std::string& leaf,
                              const Expectation& expectation, const Assessment& assessment) {
  const std::optional<std::size_t> maker = truth.edges.producer(leaf);
  if (!maker || !traits::is_quantizer(truth.node(*maker)) || !truth.tensors.contains(leaf)) return false;
  const std::optional<Tensor> zero = scalar_input(truth, truth.node(*maker), 2);
  if (!is_8_bit(zero) || expectation.work().multiplies || assessment.count(Mark::wrong) == 0) return false;
  const exact::Reals got(load(recording, leaf));
  if (got.size() != std::ssize(assessment.marks)) return false;
  const auto is_at_end = [zero = zero->at(0), lowest = zero->dtype() == DType::u8 ? 0 : kLowest](double level) {
    return level != zero && (level == lowest || level == lowest + kHighest - kLowest);
  };
  const auto count = static_cast<double>(std::ranges::count_if(got, is_at_end));
  const auto due = static_cast<double>(std::ranges::count_if(exact::Reals(load(truth.tensors, leaf)), is_at_end));
  if (count <= 2 * due + std::max(kLeastSaturated * static_cast<double>(got.size()), 1.0)) return false;
  const std::int64_t reach = expectation.work().normalizes && !got.shape().empty() ? got.shape().back() : 1;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (assessment.marks[i] == Mark::wrong && std::ranges::none_of(got.row(i / reach, reach), is_at_end)) return false;
  }
  return true;
}

std::optional<Grid> grid_of_result(const Truth& truth, const std::string& tensor, const Tensor& got,
                                   const std::function<bool()>& reads_ruined_values) {
  const std::optional<std::size_t> maker = truth.edges.producer(tensor);
  if (!maker || !truth.tensors.contains(tensor) || got.size() < kLeastForGrid || !has_few_levels(got))
    return grid_of(got);
  const auto [low, high] = range_with_zero(got);
  auto [true_low, true_high] = range_with_zero(load(truth.tensors, tensor));
  // Probabilities get the same grid whatever their size.
  if (traits::normalizes(truth.node(*maker)) && traits::is_approximated(truth.node(*maker)) && true_low == 0)
    true_high = 1;
  const double span = std::max(high, true_high) - std::min(low, true_low);
  if (!std::isnormal(span)) return grid_of(got);
  // Zero is a level too, and two levels are at least a step apart.
  const double calibrated = std::min(span / (kHighest - kLowest), high > low ? high - low : HUGE_VAL);
  const double step = std::max(calibrated, grid_of(got).value_or(Grid{}).step);
  // No calibration foresees those, so most results may lie at the ends.
  const auto [least, greatest] = std::ranges::minmax(exact::Reals(got));
  if (least < greatest && reads_ruined_values()) return Grid{step, low, high};
  // Results that stop short of the true ones' range were not clipped by its ends.
  const double beyond = step * (kHighest - kLowest);
  const double slack = kShortOfRange * step;
  return Grid{step, low - slack <= true_low ? low : low - beyond, high + slack >= true_high ? high : high + beyond};
}

bool rescales(const Truth& truth, const NodeList& nodes) {
  const auto quantizes = [&](std::size_t position) { return traits::is_quantizer(truth.node(position)); };
  if (std::ranges::count_if(nodes, quantizes) != 1) return false;
  const auto quantizer = std::ranges::find_if(nodes, quantizes);
  const std::optional<Tensor> scale = scalar_input(truth, truth.node(*quantizer), 1);
  return scale && std::any_of(nodes.begin(), quantizer, [&](std::size_t position) {
           return scale_of(truth, truth.node(position).outputs[0]).value_or(scale->at(0)) != scale->at(0);
         });
}

bool skip_quantizer(const Truth& truth, std::size_t quantizer, Scenario& scenario) {
  const Node& skipped = truth.node(quantizer);
  const std::optional<Tensor> zero = scalar_input(truth, skipped, 2);
  const std::optional<Tensor> scale = scalar_input(truth, skipped, 1);
  if (!is_8_bit(zero) || !scale) return false;
  const double lowest = (zero->dtype() == DType::u8 ? 0 : kLowest) - zero->at(0);
  if (lowest == 0 || is_folded_clip(lowest, scale->at(0))) return false;
  const auto unrounded = std::make_shared<Tensor>();
  scenario.hooks.on_input = [&skipped, unrounded](const Node& node, std::size_t position, const exact::Value& value) {
    if (&node == &skipped && position == 0) *unrounded = value.tensor;
    return value;
  };
  scenario.hooks.on_output = [&skipped, unrounded](const Node& node, std::size_t, const exact::Value& value) {
    const bool undoes_it = traits::dequantizes(node) && node.inputs[0] == skipped.outputs[0];
    return undoes_it ? exact::Value(*unrounded, value.type) : value;
  };
  return true;
}

}  // namespace whydiff
