#include "commands/fix/ranges.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/loss.h"
#include "device/rounding.h"
#include "device/simulation.h"
#include "exact/traits.h"
#include "metrics/masks.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// A padding mask and a causal one may be added, and then the scores.
constexpr double kMaskGrowth = 2.1;

/// Its outputs, then its inputs.
Names tensors_of(const Node& node) {
  Names names = node.outputs;
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  return names;
}

/// The nodes that lead from positions or time steps to a sine. At position 1,000, f16 is off by a quarter of a radian.
NodeSet angle_nodes(const Mixer& mixer, const Truth& truth) {
  const NameSet data = data_tensors(truth.model.graph);
  NameSet counted;
  Names sines;
  const auto is_counted = [&](const std::string& name) { return counted.contains(name); };
  const auto is_signal = [&](const std::string& name) {
    return mixer.is_adjustable(name) && data.contains(name) && !is_counted(name);
  };
  for (const Node& node : truth.model.graph.nodes) {
    if (node.outputs.empty() || !mixer.is_adjustable(node.outputs[0]) || truth.edges.is_constant(node.outputs[0]))
      continue;
    const bool starts = traits::is_cast(node) && !mixer.is_adjustable(node.inputs[0]);
    const bool counts = starts || traits::counts(node) || std::ranges::any_of(node.inputs, is_counted);
    if (!counts || std::ranges::any_of(node.inputs, is_signal)) continue;
    if (traits::is_periodic(node)) {
      sines.push_back(node.outputs[0]);
    } else {
      counted.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  const NodeList nodes =
      truth.edges.nodes_behind(sines, [&](const std::string& name) { return !mixer.is_adjustable(name); });
  return {nodes.begin(), nodes.end()};
}

/// Whether its typical value does, with its typical error.
bool underflows_in(DType type, const Tensor& tensor) {
  const Metrics metrics = measure(tensor, converted(tensor, type));
  const double size = std::hypot(metrics.reference.mean, metrics.reference.deviation);
  return loss_of(size, size - metrics.rms, format_of(type), 0) == Loss::underflow;
}

Tensor in_range(const Tensor& tensor, const DeviceModel& device) {
  const FloatFormat& format = format_of(device.storage);
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) {
    if (range_of(value, format) != Range::fits)
      round_values({&value, 1}, device.storage, {.subnormals = device.subnormals});
  }
  return result;
}

}  // namespace

Ranges::Ranges(const Mixer& mixer, const Truth& truth)
    : mixer_(mixer), truth_(truth), angle_nodes_(angle_nodes(mixer, truth)) {
  for (const auto& [name, tensor] : truth.model.graph.initializers) {
    if (mixer_.is_adjustable(name)) add(name, tensor, {}, weight_masks_);
  }
}

bool Ranges::lacks_room(double size) const { return size * kRangeHeadroom > format_of(mixer_.narrow()).largest; }

bool Ranges::is_constant(const std::string& name) const {
  const std::optional<std::size_t> producer = truth_.edges.producer(name);
  return truth_.edges.is_constant(name) || (producer && traits::fills(truth_.node(*producer)));
}

const Ranges::Strain& Ranges::strain_on(const std::string& name) const {
  static const Strain kUntroubled;
  const auto found = strains_.find(name);
  return found == strains_.end() ? kUntroubled : found->second;
}

void Ranges::add(const std::string& name, const Tensor& tensor, const Mask& inherited, Masks& masks) {
  const SideStatistics values = measure(tensor, tensor).reference;
  if (std::isnan(values.min)) return;
  const double peak = std::max(-values.min, values.max);
  const bool is_fixed = is_constant(name);
  const bool is_mask =
      holds_masks(values) && !lacks_room(values.max) && (is_fixed || peak <= kMaskGrowth * inherited.size);
  if (is_mask) masks[name] = is_fixed && inherited.size == 0 ? Mask{name, peak} : inherited;
  const bool varies = !is_fixed && !is_mask;
  const Range range = range_of(peak, format_of(mixer_.narrow()));
  const bool underflows = range == Range::too_small &&
                          (mixer_.device().subnormals == Subnormals::flushed || underflows_in(mixer_.narrow(), tensor));
  const Trouble trouble = range == Range::too_large    ? Trouble::overflow
                          : underflows                 ? Trouble::underflow
                          : varies && lacks_room(peak) ? Trouble::headroom
                                                       : Trouble::none;
  if (trouble == Trouble::none) return;
  Strain& strain = strains_[name];
  if (std::pair(trouble, peak) > std::pair(strain.trouble, strain.peak))
    std::tie(strain.trouble, strain.peak) = std::pair(trouble, peak);
  strain.varies = strain.varies || varies;
  strain.constant = is_mask ? masks.at(name).constant : mixer_.source_of(name);
}

void Ranges::add_sums(const Truth& truth, double timeout) {
  const FloatFormat& format = format_of(mixer_.device().accumulator.value_or(Number::f32));
  if (format.largest > format_of(DType::f16).largest) return;
  std::mutex mutex;
  double peak = 0;
  Walk walk{truth.lookup_in(truth.tensors)};
  walk.hooks.sums.totals = [&](std::span<double> totals) {
    const std::lock_guard lock(mutex);
    for (const double total : totals) peak = std::isfinite(total) ? std::max(peak, std::abs(total)) : peak;
  };
  walk.after = [&](std::size_t position, exact::Values& /*outputs*/) {
    if (peak * kRangeHeadroom > format.largest) {
      Strain& strain = sums_[position];
      strain.peak = std::max(strain.peak, peak);
      strain.trouble = range_of(strain.peak, format) == Range::too_large ? Trouble::overflow : Trouble::headroom;
    }
    peak = 0;
  };
  Interpreter(truth.model, timeout).run(mixer_.choices(), walk);
}

void Ranges::add_sample(const Truth& truth, double timeout) {
  add_sums(truth, timeout);
  Masks masks = weight_masks_;
  const auto add_all = [&](const Names& names, const Mask& inherited) {
    for (const std::string& name : names) {
      if (mixer_.is_adjustable(name) && truth.tensors.contains(name))
        add(name, load(truth.tensors, name), inherited, masks);
    }
  };
  add_all(names_of(truth.model.graph.inputs), {});
  for (const Node& node : truth.model.graph.nodes) {
    Mask largest;
    for (const std::string& name : node.reads()) {
      if (masks.contains(name) && masks.at(name).size > largest.size) largest = masks.at(name);
    }
    add_all(node.outputs, largest);
  }
}

std::optional<KeptNode> Ranges::trouble_at(std::size_t position) const {
  const Node& node = truth_.node(position);
  const Names names = tensors_of(node);
  const auto worst = std::ranges::max_element(names, {}, [&](const auto& name) { return strain_on(name).trouble; });
  const bool is_in_sum = sums_.contains(position) && sums_.at(position).trouble > strain_on(*worst).trouble;
  const Strain& strain = is_in_sum ? sums_.at(position) : strain_on(*worst);
  if (strain.trouble == Trouble::none) {
    if (!angle_nodes_.contains(position)) return std::nullopt;
    return KeptNode{node.name, node.op_type, KeptFor::headroom, Obstacle::angles};
  }
  const KeptFor reason = strain.trouble == Trouble::overflow    ? KeptFor::overflow
                         : strain.trouble == Trouble::underflow ? KeptFor::underflow
                                                                : KeptFor::headroom;
  const Obstacle obstacle = is_in_sum                                          ? Obstacle::sum
                            : worst - names.begin() < std::ssize(node.outputs) ? Obstacle::result
                            : mixer_.constant(*worst) != nullptr               ? Obstacle::constant
                                                                               : Obstacle::input;
  return KeptNode{node.name, node.op_type, reason, obstacle, strain.peak};
}

std::optional<std::string> Ranges::constant_behind(std::size_t position) const {
  if (angle_nodes_.contains(position) || sums_.contains(position)) return std::nullopt;
  std::optional<std::string> constant;
  for (const std::string& name : tensors_of(truth_.node(position))) {
    const Strain& strain = strain_on(name);
    if (strain.varies) return std::nullopt;
    if (strain.trouble != Trouble::none && !constant) constant = strain.constant;
  }
  return constant;
}

exact::Hooks Ranges::limiting(const NodeSet& nodes) const {
  const Names made = outputs_of(truth_.model.graph, {nodes.begin(), nodes.end()});
  const auto limit = [this, chosen = std::make_shared<NameSet>(made.begin(), made.end())](
                         const Node& node, const std::string& name, bool is_clamped, const exact::Value& value) {
    if (node.outputs.empty() || !chosen->contains(node.outputs[0]) || strain_on(name).trouble == Trouble::none)
      return value;
    return exact::Value(
        in_range(is_clamped ? moved_into_range(value.tensor, mixer_.device()) : value.tensor, mixer_.device()),
        value.type);
  };
  exact::Hooks hooks;
  hooks.on_input = [this, limit](const Node& node, std::size_t position, const exact::Value& value) {
    return limit(node, node.inputs[position], mixer_.constant(node.inputs[position]) != nullptr, value);
  };
  hooks.on_output = [limit](const Node& node, std::size_t position, const exact::Value& value) {
    return limit(node, node.outputs[position], traits::fills(node), value);
  };
  return hooks;
}

std::optional<fix_facts::LittleHeadroom> Ranges::without_room() const {
  Names fixed = names_of(truth_.model.graph.outputs);
  for (const auto& [position, account] : mixer_.unconverted()) {
    std::ranges::copy(tensors_of(truth_.node(position)), std::back_inserter(fixed));
  }
  std::pair<double, std::string> largest;
  for (const std::string& name : fixed) {
    const Strain& strain = strain_on(name);
    if (strain.varies && lacks_room(strain.peak) && truth_.facts.at(name).type == mixer_.narrow())
      largest = std::max(largest, {strain.peak, name});
  }
  if (largest.second.empty()) return std::nullopt;
  return fix_facts::LittleHeadroom{largest.second, largest.first, mixer_.narrow()};
}

}  // namespace whydiff
