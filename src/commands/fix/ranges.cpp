#include "commands/fix/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/thresholds.h"
#include "device/simulation.h"
#include "ir/operators.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// A padding mask and a causal one may be added, and then the scores.
constexpr double kMaskGrowth = 2.1;

bool lacks_room(double size) { return size * kRangeHeadroom > format_of(DType::f16).largest; }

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
    const bool starts = is_op(node, {"Cast"}) && !mixer.is_adjustable(node.inputs[0]);
    const bool counts = starts || is_op(node, {"Range"}) || std::ranges::any_of(node.inputs, is_counted);
    if (!counts || std::ranges::any_of(node.inputs, is_signal)) continue;
    if (is_op(node, {"Sin", "Cos"})) {
      sines.push_back(node.outputs[0]);
    } else {
      counted.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  const NodeList nodes =
      truth.edges.nodes_behind(sines, [&](const std::string& name) { return !mixer.is_adjustable(name); });
  return {nodes.begin(), nodes.end()};
}

Tensor in_range_of_f16(const Tensor& tensor) {
  const FloatFormat& format = format_of(DType::f16);
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) {
    if (std::abs(value) > format.largest || std::abs(value) < format.smallest_normal)
      value = round_to(DType::f16, value);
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

bool Ranges::is_constant(const std::string& name) const {
  const std::optional<std::size_t> producer = truth_.edges.producer(name);
  return truth_.edges.is_constant(name) || (producer && is_op(truth_.node(*producer), {"ConstantOfShape"}));
}

const Ranges::Range& Ranges::range_of(const std::string& name) const {
  static const Range kUntroubled;
  const auto found = ranges_.find(name);
  return found == ranges_.end() ? kUntroubled : found->second;
}

void Ranges::add(const std::string& name, const Tensor& tensor, const Mask& inherited, Masks& masks) {
  const SideStatistics values = measure(tensor, tensor).reference;
  if (std::isnan(values.min)) return;
  const double peak = std::max(-values.min, values.max);
  const bool is_fixed = is_constant(name);
  const bool is_mask =
      lacks_room(-values.min) && !lacks_room(values.max) && (is_fixed || peak <= kMaskGrowth * inherited.size);
  if (is_mask) masks[name] = is_fixed && inherited.size == 0 ? Mask{name, peak} : inherited;
  const bool varies = !is_fixed && !is_mask;
  const bool underflows = peak < format_of(DType::f16).smallest_normal &&
                          measure(tensor, converted(tensor, DType::f16)).relative_l2 > thresholds::kUnderflowLoss;
  const Trouble trouble = std::isinf(round_to(DType::f16, peak)) ? Trouble::overflow
                          : underflows                           ? Trouble::underflow
                          : varies && lacks_room(peak)           ? Trouble::headroom
                                                                 : Trouble::none;
  if (trouble == Trouble::none) return;
  Range& range = ranges_[name];
  if (std::pair(trouble, peak) > std::pair(range.trouble, range.peak))
    std::tie(range.trouble, range.peak) = std::pair(trouble, peak);
  range.varies = range.varies || varies;
  range.constant = is_mask ? masks.at(name).constant : mixer_.source_of(name);
}

void Ranges::add_sample(const Truth& truth) {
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
  const auto worst = std::ranges::max_element(names, {}, [&](const auto& name) { return range_of(name).trouble; });
  const Range& range = range_of(*worst);
  if (range.trouble == Trouble::none) {
    if (!angle_nodes_.contains(position)) return std::nullopt;
    return KeptNode{node.name, node.op_type, "headroom", "it handles angles that grow with a position"};
  }
  const std::string subject = worst - names.begin() < std::ssize(node.outputs) ? "its result"
                              : mixer_.constant(*worst) != nullptr             ? "a constant that it reads"
                                                                               : "its input";
  const bool underflows = range.trouble == Trouble::underflow;
  return KeptNode{node.name, node.op_type,
                  underflows                           ? "underflow"
                  : range.trouble == Trouble::overflow ? "overflow"
                                                       : "headroom",
                  fmt::format("{} {} {:.3g}", subject, underflows ? "is at most" : "reaches", range.peak)};
}

std::optional<std::string> Ranges::constant_behind(std::size_t position) const {
  if (angle_nodes_.contains(position)) return std::nullopt;
  std::optional<std::string> constant;
  for (const std::string& name : tensors_of(truth_.node(position))) {
    const Range& range = range_of(name);
    if (range.varies) return std::nullopt;
    if (range.trouble != Trouble::none && !constant) constant = range.constant;
  }
  return constant;
}

exact::Hooks Ranges::limiting(const NodeSet& nodes) const {
  const Names made = outputs_of(truth_.model.graph, {nodes.begin(), nodes.end()});
  const auto limit = [this, chosen = std::make_shared<NameSet>(made.begin(), made.end())](
                         const Node& node, const std::string& name, bool is_clamped, const exact::Value& value) {
    if (node.outputs.empty() || !chosen->contains(node.outputs[0]) || range_of(name).trouble == Trouble::none)
      return value;
    return exact::Value(in_range_of_f16(is_clamped ? moved_into_f16(value.tensor) : value.tensor), value.type);
  };
  exact::Hooks hooks;
  hooks.on_input = [this, limit](const Node& node, std::size_t position, const exact::Value& value) {
    return limit(node, node.inputs[position], mixer_.constant(node.inputs[position]) != nullptr, value);
  };
  hooks.on_output = [limit](const Node& node, std::size_t position, const exact::Value& value) {
    return limit(node, node.outputs[position], is_op(node, {"ConstantOfShape"}), value);
  };
  return hooks;
}

std::string Ranges::headroom_note() const {
  Names fixed = names_of(truth_.model.graph.outputs);
  for (const auto& [position, account] : mixer_.unconverted()) {
    std::ranges::copy(tensors_of(truth_.node(position)), std::back_inserter(fixed));
  }
  std::pair<double, std::string> largest;
  for (const std::string& name : fixed) {
    const Range& range = range_of(name);
    if (range.varies && lacks_room(range.peak) && truth_.facts.at(name).type == DType::f16)
      largest = std::max(largest, {range.peak, name});
  }
  if (largest.second.empty()) return "";
  return fmt::format("\"{}\" must stay f16, which ends at {:.0f}, and reaches {:.0f}. Other inputs may overflow it.",
                     largest.second, format_of(DType::f16).largest, largest.first);
}

}  // namespace whydiff
