#include "twins/changes.h"

#include <algorithm>
#include <cmath>

#include "core/loss.h"
#include "exact/traits.h"
#include "ir/origin.h"
#include "metrics/alike.h"
#include "metrics/metrics.h"
#include "twins/packed_weights.h"

namespace whydiff {
namespace {

/// Quantizers that make up for earlier errors, such as GPTQ, move a weight by up to this many steps.
constexpr double kMostSteps = 2;
/// A range that was chosen by percentile clips at most this share of the weights.
constexpr double kMostClippedShare = 0.05;
/// Weights that were rounded to 8 bits and stored as floats again are off by up to this share of the largest, and
/// among so many values that error is unrelated to them.
constexpr double kHalfStepOf8Bits = 1.01 / 254;
constexpr std::int64_t kLeastToSimulate = 64;

/// A twin's weight as floats, and the coarsest step of its grid if it has one.
struct Weight {
  Tensor values;
  double step = 0;
};

/// ONNX Runtime's integer kernels read "w_quantized", with "w_scale" and "w_zero_point" for each output channel.
std::optional<Weight> integer_weight(const Truth& converted, const std::string& name, const Tensor& original) {
  const std::optional<Tensor> levels = constant_of(converted, name + "_quantized");
  const std::string stem = constant_of(converted, name + "_scale") ? name : name + "_quantized";
  const std::optional<Tensor> scales = constant_of(converted, stem + "_scale");
  const std::optional<Tensor> zeros = constant_of(converted, stem + "_zero_point");
  if (!levels || !scales || levels->shape() != original.shape() || original.size() == 0) return std::nullopt;
  const std::int64_t channels = scales->size();
  // Its grid does not say along which axis it varies, so the one that fits better is taken.
  std::optional<Weight> best;
  for (const bool is_first_axis : {true, false}) {
    if (channels > 1 && (is_first_axis ? original.shape().front() : original.shape().back()) != channels) continue;
    Tensor values = rounded_to(*levels, DType::f64);
    const Tensor wide_scales = whydiff::converted(*scales, DType::f64);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::int64_t channel = is_first_axis ? i / (values.size() / channels) : i % channels;
      double& value = values.writable<double>()[i];
      value = (value - (zeros ? zeros->at(channel % zeros->size()) : 0)) * wide_scales.values<double>()[channel];
    }
    if (!best || measure(original, values).rms < measure(original, best->values).rms) best = {values, peak_of(*scales)};
    if (channels == 1) break;
  }
  return best;
}

std::optional<Weight> twin_weight(const Truth& converted, const std::string& name) {
  const std::optional<Tensor> values = constant_of(converted, name);
  if (!values) return std::nullopt;
  Weight weight{*values};
  for (const std::size_t position : converted.edges.nodes_behind({name})) {
    const Node& node = converted.node(position);
    if (!traits::dequantizes(node)) continue;
    if (const auto scales = constant_of(converted, node.inputs.at(1))) weight.step = peak_of(*scales);
  }
  return weight;
}

bool type_explains(const Tensor& original, const Weight& weight) {
  if (identical(original, weight.values)) return true;
  const Metrics metrics = measure(original, weight.values);
  if (metrics.unequal_count == 0) return true;
  if (!is_float(original.dtype())) return false;
  const SideStatistics& kept = metrics.target;
  const double peak = std::max(-metrics.reference.min, metrics.reference.max);
  // Converters clamp what the type cannot hold, which is an overflow if it does harm.
  if (kept.fits_f16 && range_of(peak, format_of(DType::f16)) == Range::too_large && weight.step == 0 &&
      kept.min < kept.max)
    return true;
  const double gain = metrics.cosine * std::hypot(kept.mean, kept.deviation) /
                      std::hypot(metrics.reference.mean, metrics.reference.deviation);
  if (metrics.count >= kLeastToSimulate && metrics.max_abs <= kHalfStepOf8Bits * peak &&
      std::abs(gain - 1) < metrics.relative_l2 / 2) {
    return true;
  }
  const FloatFormat& format = format_of(kept.fits_bf16 ? DType::bf16 : kept.fits_f16 ? DType::f16 : DType::f32);
  const FloatFormat& narrowest = format_of(kept.fits_f16 ? DType::f16 : DType::f32);
  const Tensor due = converted(original, DType::f64);
  const Tensor made = converted(weight.values, DType::f64);
  // A grid that is too coarse for the true values was not made for them.
  const double on_grid = std::min(kMostSteps * weight.step, peak / 2);
  std::int64_t clipped = 0;
  for (std::int64_t i = 0; i < due.size(); ++i) {
    const double right = due.values<double>()[i];
    const double value = made.values<double>()[i];
    const double allowed = 2 * format.unit_roundoff * std::abs(right) + narrowest.smallest_normal;
    // What the type cannot hold is an overflow, if it does harm.
    if (!(std::abs(value - right) > allowed + on_grid) || range_of(right, narrowest) == Range::too_large) continue;
    if (weight.step == 0 || (right <= kept.max && right >= kept.min)) return false;
    ++clipped;
  }
  return clipped <= kMostClippedShare * due.size();
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  if (a.index() != b.index()) return false;
  return std::visit(
      [&]<typename T>(const T& value) {
        // Tensors are weights, and graphs are beyond this comparison.
        if constexpr (std::equality_comparable<T> && !std::is_same_v<T, std::shared_ptr<const Graph>>) {
          return value == std::get<T>(b);
        }
        return true;
      },
      a);
}

void add_attributes(std::size_t position, const Node& node, const Node& twin, std::vector<TwinChange>& changes) {
  const auto value_in = [](const Node& holder, const std::string& name) {
    const auto found = holder.attributes.find(name);
    return found == holder.attributes.end() ? std::nullopt : std::optional(found->second);
  };
  std::map<std::string, Attribute> either = node.attributes;
  either.insert(twin.attributes.begin(), twin.attributes.end());
  for (const auto& [name, value] : either) {
    const auto [before, after] = std::pair(value_in(node, name), value_in(twin, name));
    // Another type is what a conversion is for.
    if (name == "to" || name == "stash_type" || (before && after && same_attribute(*before, *after))) continue;
    changes.push_back({.position = position, .name = name, .attribute = after, .original_attribute = before});
  }
}

}  // namespace

std::optional<Tensor> constant_of(const Truth& truth, const std::string& name) {
  const TensorMap& weights = truth.model.graph.initializers;
  if (weights.contains(name)) return weights.at(name);
  if (truth.edges.is_constant(name) && truth.tensors.contains(name)) return load(truth.tensors, name);
  return std::nullopt;
}

std::optional<twin_facts::UnfitConstant> find_unfit_constant(const Truth& truth, const NodeList& nodes, DType type) {
  for (const std::size_t position : nodes) {
    for (const std::string& name : truth.node(position).inputs) {
      const std::optional<Tensor> values = constant_of(truth, name);
      const double peak = values && is_float(values->dtype()) ? peak_of(*values) : 0;
      if (range_of(peak, format_of(type)) != Range::fits) return {{name, shown_name(truth.node(position)), peak, type}};
    }
  }
  return std::nullopt;
}

std::vector<TwinChange> find_changes(const Twin& twin, const Truth& original, const Truth& converted) {
  std::vector<TwinChange> changes;
  for (std::size_t position = 0; position < original.model.graph.nodes.size(); ++position) {
    const Node& node = original.node(position);
    if (node.outputs.empty() || original.edges.is_constant(node.outputs[0])) continue;
    const Node* other = twin.node_for(node);
    if (other != nullptr) add_attributes(position, node, *other, changes);
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      const std::string& name = node.inputs[input];
      const std::optional<Tensor> values = constant_of(original, name);
      if (!values) continue;
      std::optional<Weight> weight;
      if (other != nullptr && input < other->inputs.size() && !other->inputs[input].empty()) {
        weight = twin_weight(converted, other->inputs[input]);
      } else if (other != nullptr && is_float(values->dtype())) {
        // A bias that is left out is zero.
        weight = {Tensor(values->dtype(), values->shape())};
      }
      if (other == nullptr && input == 1 && traits::is_factor(node, input) && is_float(values->dtype())) {
        if (const auto wrong = unpacked_if_wrong(converted, node.outputs[0], *values)) weight = {*wrong};
      }
      if (!weight) weight = integer_weight(converted, name, *values);
      if (!weight) weight = twin_weight(converted, name);
      if (!weight || weight->values.shape() != values->shape() ||
          is_float(weight->values.dtype()) != is_float(values->dtype()) || type_explains(*values, *weight)) {
        continue;
      }
      changes.push_back({position, name, weight->values, *values, input});
    }
  }
  return changes;
}

}  // namespace whydiff
