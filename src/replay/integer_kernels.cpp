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

/// The scale of a tensor that is dequantized from 8-bit integers.
std::optional<double> scale_of(const Truth& truth, const std::string& tensor) {
  const std::optional<std::size_t> maker = truth.edges.producer(tensor);
  if (!maker || !traits::dequantizes(truth.node(*maker))) return std::nullopt;
  const std::optional<Tensor> scale = scalar_input(truth, truth.node(*maker), 1);
  if (!scale || !(scale->at(0) > 0) || !is_8_bit(scalar_input(truth, truth.node(*maker), 2))) return std::nullopt;
  return scale->at(0);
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

Tensor rescaled_to_signed(const Tensor& weights, double scale, std::int64_t axis) {
  exact::Reals channels = exact::Reals::copy_of(exact::with_axis_moved(weights, axis, 0));
  const std::int64_t count = channels.shape()[0];
  for (std::int64_t i = 0; i < count; ++i) {
    const std::span<double> channel = channels.row(i, channels.size() / count);
    for (double& value : channel) value = std::nearbyint(value / scale);
    const auto [low, high] = std::ranges::minmax(channel);
    const double stretch = std::max({1.0, low / kLowest, high / kHighest});
    for (double& level : channel) level = std::round(level / stretch) * stretch * scale;
  }
  return exact::with_axis_moved(channels.tensor(), 0, axis);
}

}  // namespace

std::vector<Scenario> with_signed_factors(const Truth& truth, const Scenario& step) {
  std::vector<Scenario> scenarios;
  for (const std::size_t factor : {1, 0}) {
    const auto is_narrowed = [&truth, factor](const Node& node) {
      return factor < node.inputs.size() && traits::is_factor(node, factor) && scale_of(truth, node.inputs[factor]);
    };
    if (std::ranges::none_of(step.nodes, [&](std::size_t position) { return is_narrowed(truth.node(position)); }))
      continue;
    scenarios.emplace_back(step).hooks.on_input = [&truth, factor, is_narrowed](const Node& node, std::size_t position,
                                                                                const exact::Value& value) {
      if (position != factor || value.tensor.size() == 0 || !is_narrowed(node)) return value;
      const double scale = scale_of(truth, node.inputs[factor]).value();
      const auto axis = traits::output_channel_axis(node, factor, std::ssize(value.tensor.shape()));
      const bool is_rescaled = axis && truth.edges.is_constant(node.inputs[factor]);
      return exact::Value(
          is_rescaled ? rescaled_to_signed(value.tensor, scale, *axis) : clipped_to_signed(value.tensor, scale),
          value.type);
    };
  }
  return scenarios;
}

void disturb_clipped_ends(const Truth& truth, const std::string& factor, std::span<double> values,
                          const std::function<double()>& draw) {
  const std::optional<double> scale = scale_of(truth, factor);
  if (!scale) return;
  const Tensor zero = scalar_input(truth, truth.node(truth.edges.producer(factor).value()), 2).value();
  const double shift = zero.at(0) + (zero.dtype() == DType::u8 ? kLowest : 0);
  // A range that starts at zero does the work of a ReLU.
  if (shift == kLowest) return;
  const double end = (shift < 0 ? kLowest : kHighest) - shift;
  for (double& value : values) {
    if (std::nearbyint(value / *scale) == end) value += draw() * shift * *scale / 2;
  }
}

std::optional<Grid> grid_of_result(const Truth& truth, const std::string& tensor, const Tensor& got) {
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
  // Calibration may have seen other inputs, but it does not leave out most of the range.
  const double beyond = step * (kHighest - kLowest);
  return Grid{step, low - step <= true_low / 2 ? low : low - beyond,
              high + step >= true_high / 2 ? high : high + beyond};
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
  if (!is_8_bit(zero) || zero->at(0) == (zero->dtype() == DType::u8 ? 0 : kLowest)) return false;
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
