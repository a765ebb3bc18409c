#include "commands/fix/mixing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/loss.h"
#include "exact/traits.h"
#include "ir/onnx/bf16_operators.h"
#include "ir/onnx/nodes.h"
#include "ir/operators.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

bool casts_to_named_type(const Node& node) { return traits::is_cast(node) && node.inputs.size() == 1; }

/// Whether the node only looks at its first input, which may thus come in either type.
bool takes_any_type(const Node& node) { return traits::reads_only_shape(node) || casts_to_named_type(node); }

std::pair<Tensor, std::optional<ClampedConstant>> narrowed(const std::string& name, const Tensor& tensor,
                                                           const DeviceModel& device) {
  const Tensor moved = moved_into_range(tensor, device);
  std::optional<ClampedConstant> change;
  for (std::int64_t i = 0; moved.data() != tensor.data() && i < tensor.size(); ++i) {
    const double from = tensor.at(i);
    if (std::isfinite(from) && (!change || std::abs(from) > std::abs(change->from))) change = {name, from, moved.at(i)};
  }
  return {converted(moved, dtype_of(device.storage)), change};
}

}  // namespace

Tensor moved_into_range(const Tensor& constant, const DeviceModel& device) {
  const FloatFormat& format = format_of(device.storage);
  const double peak = peak_of(constant);
  const double least = device.subnormals == Subnormals::flushed ? format.smallest_normal : format.smallest_subnormal;
  const bool vanishes = peak > 0 && round_to(dtype_of(device.storage), peak) < least;
  if (!vanishes && range_of(peak, format) != Range::too_large) return constant;
  Tensor values = rounded_to(constant, DType::f64);
  for (double& value : values.writable<double>()) {
    if (!std::isfinite(value) || value == 0) continue;
    value = std::copysign(vanishes ? least : std::min(std::abs(value), format.largest), value);
  }
  return values;
}

/// Walks the nodes in order, and makes each tensor in a type when that is first needed.
class Mixer::Builder {
 public:
  Builder(const Mixer& mixer, const NodeSet& kept)
      : mixer_(mixer), truth_(mixer.truth_), original_(truth_.model.graph) {
    for (const std::string& name : names_of(original_.inputs)) pinned_.insert(name);
    for (const std::string& name : names_of(original_.outputs)) pinned_.insert(name);
    for (const Node& node : original_.nodes) pinned_.insert(node.captures.begin(), node.captures.end());
    result.is_whole = true;
    result.graph.inputs = original_.inputs;
    result.graph.outputs = original_.outputs;
    for (const ValueInfo& input : original_.inputs) {
      if (mixer.is_adjustable(input.name)) made_[input.name] = {{mixer.declared_.at(input.name), input.name}};
    }
    for (std::size_t position = 0; position < original_.nodes.size(); ++position) {
      const Kind kind = mixer.kinds_[position];
      if (kind == Kind::unchanged) add_node(position, std::nullopt);
      if (kind == Kind::choice) add_node(position, kept.contains(position) ? DType::f32 : mixer.narrow());
    }
    for (const ValueInfo& output : original_.outputs) provide_as_declared(output.name);
  }

  Revision result;
  std::vector<ClampedConstant> clamped;

 private:
  /// A name for the tensor in this type. Its own, unless that is taken or must keep the declared type.
  std::string name_for(const std::string& tensor, DType type) {
    const bool is_declared = type == mixer_.declared_.at(tensor);
    std::string name = tensor;
    if (pinned_.contains(tensor) ? !is_declared : !made_[tensor].empty()) {
      name = fmt::format("{}_{}", tensor, name_of(type));
      while (truth_.facts.contains(name) || original_.initializers.contains(name) || !new_names_.insert(name).second)
        name += '_';
    } else if (!is_declared) {
      result.retyped[tensor] = type;
    }
    made_[tensor].emplace_back(type, name);
    return name;
  }

  Tensor constant_in(const std::string& name, const Tensor& values, DType type) {
    if (type != mixer_.narrow() || values.dtype() == type) return converted(values, type);
    if (!mixer_.narrowed_.contains(name)) mixer_.narrowed_[name] = narrowed(name, values, mixer_.device_);
    const auto& [tensor, change] = mixer_.narrowed_.at(name);
    if (change) clamped.push_back(*change);
    return tensor;
  }

  void add_cast(const std::string& from, const std::string& to, DType type) {
    result.add(cast_node(to + "_cast", from, to, type));
  }

  /// The name of the tensor in this type.
  std::string provide(const std::string& wanted, DType type) {
    if (!mixer_.is_adjustable(wanted)) {
      if (original_.initializers.contains(wanted))
        result.graph.initializers[wanted] = original_.initializers.at(wanted);
      return wanted;
    }
    const std::string& tensor = mixer_.source_of(wanted);
    for (const auto& [its_type, name] : made_[tensor]) {
      if (its_type == type) return name;
    }
    const std::optional<std::size_t> producer = truth_.edges.producer(tensor);
    std::string name = name_for(tensor, type);
    if (const Tensor* values = mixer_.constant(tensor)) {
      result.graph.initializers[name] = constant_in(tensor, *values, type);
    } else if (producer && mixer_.kinds_[*producer] == Kind::conversion) {
      add_cast(provide(truth_.node(*producer).inputs[0], type), name, type);
    } else {
      add_cast(made_[tensor].front().second, name, type);
    }
    return name;
  }

  std::string provide_as_it_is(const std::string& wanted) {
    if (!mixer_.is_adjustable(wanted)) return provide(wanted, DType::f32);
    const std::string& tensor = mixer_.source_of(wanted);
    const bool is_computed = !made_[tensor].empty() && mixer_.constant(tensor) == nullptr;
    return provide(tensor, is_computed ? made_[tensor].front().first : mixer_.declared_.at(tensor));
  }

  /// Makes sure that the tensor exists under its own name, in its declared type.
  void provide_as_declared(const std::string& tensor) {
    const DType type = mixer_.is_adjustable(tensor) ? mixer_.declared_.at(tensor) : DType::f32;
    if (mixer_.source_of(tensor) == tensor) {
      provide(tensor, type);
    } else if (new_names_.insert(tensor).second) {
      const std::string source = provide_as_it_is(tensor);
      if (made_[mixer_.source_of(tensor)].front().first != type) return add_cast(source, tensor, type);
      result.add(identity_node(truth_.node(truth_.edges.producer(tensor).value()).name, provide(tensor, type), tensor));
    }
  }

  /// With no type, each tensor has the one that the model gives it.
  void add_node(std::size_t position, std::optional<DType> type) {
    Node node = truth_.node(position);
    const auto declared = [&](const std::string& name) {
      return mixer_.is_adjustable(name) ? mixer_.declared_.at(name) : DType::f32;
    };
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      std::string& name = node.inputs[i];
      name = takes_any_type(node) ? provide_as_it_is(name)
                                  : provide(name, type && !traits::has_own_type(node, i) ? *type : declared(name));
    }
    for (const std::string& name : node.captures) provide_as_declared(name);
    if (type && traits::fills(node)) {
      const auto* value = node.find<Tensor>("value");
      node.attributes["value"] =
          constant_in(node.outputs[0], value != nullptr ? *value : Tensor(DType::f32, {1}), *type);
    }
    for (std::string& name : node.outputs) {
      if (mixer_.is_adjustable(name)) name = name_for(name, type.value_or(declared(name)));
    }
    result.add(std::move(node), position);
  }

  const Mixer& mixer_;
  const Truth& truth_;
  const Graph& original_;
  /// Inputs, outputs, and what subgraphs read: these names must keep their types.
  NameSet pinned_;
  NameSet new_names_;
  /// The types and names that each tensor has so far. The first is the one that its node made.
  std::map<std::string, std::vector<std::pair<DType, std::string>>> made_;
};

Mixer::Mixer(const Truth& truth, const DeviceModel& device) : truth_(truth), device_(device) {
  const Graph& graph = truth.model.graph;
  const auto declare = [&](const std::string& name, DType type) {
    if (type == DType::f32 || type == DType::f16 || type == narrow()) declared_[name] = type;
  };
  for (const auto& [name, facts] : truth.facts) declare(name, facts.type);
  for (const auto& [name, tensor] : graph.initializers) {
    declare(name, tensor.dtype());
    if (is_adjustable(name)) constants_[name] = tensor;
  }
  kinds_.resize(graph.nodes.size(), Kind::dead);
  for (const std::size_t position : truth.edges.nodes_behind(names_of(truth.model.graph.outputs)))
    kinds_[position] = kind_of(position);
}

Mixer::Kind Mixer::kind_of(std::size_t position) {
  const Node& node = truth_.node(position);
  const auto has_float = [&](const Names& names) {
    return std::ranges::any_of(names, [&](const std::string& name) { return is_adjustable(name); });
  };
  if ((traits::is_constant(node) || traits::copies(node) || casts_to_named_type(node)) && has_float(node.outputs)) {
    const std::string& output = node.outputs[0];
    if (traits::is_constant(node)) {
      constants_[output] = converted(load(truth_.tensors, output), declared_.at(output));
      return Kind::constant;
    }
    if (!has_float(node.inputs)) return Kind::conversion;
    sources_[output] = source_of(node.inputs[0]);
    return Kind::copy;
  }
  if (takes_any_type(node) || (!has_float(node.reads()) && !has_float(node.outputs))) return Kind::unchanged;
  const std::optional<Obstacle> obstacle = obstacle_to(node);
  if (!obstacle) return Kind::choice;
  leave_unconverted(position, *obstacle);
  return Kind::unchanged;
}

std::optional<Obstacle> Mixer::obstacle_to(const Node& node) const {
  const auto is_sequence = [&](const std::string& name) { return truth_.sequences.contains(name); };
  if (!node.domain.empty()) return Obstacle::other_domain;
  if (!subgraphs_of(node).empty()) return Obstacle::subgraphs;
  if (std::ranges::any_of(node.inputs, is_sequence) || std::ranges::any_of(node.outputs, is_sequence))
    return Obstacle::sequences;
  const std::int64_t opset = truth_.model.opsets.at("");
  if (!traits::can_run_in_f16(node, opset) || (narrow() == DType::bf16 && !takes_bf16(node, opset)))
    return Obstacle::fixed_types;
  if (truth_.folded.contains(node.outputs[0])) return Obstacle::folded;
  return std::nullopt;
}

void Mixer::leave_unconverted(std::size_t position, Obstacle obstacle) {
  kinds_[position] = Kind::unchanged;
  unconverted_[position] = {truth_.node(position).name, truth_.node(position).op_type,
                            obstacle == Obstacle::folded ? KeptFor::shape : KeptFor::unsupported, obstacle};
}

NodeList Mixer::choices() const {
  NodeList nodes;
  for (std::size_t position = 0; position < kinds_.size(); ++position) {
    if (kinds_[position] == Kind::choice) nodes.push_back(position);
  }
  return nodes;
}

Revision Mixer::mixed(const NodeSet& kept, std::vector<ClampedConstant>* clamped) const {
  Builder builder(*this, kept);
  if (clamped != nullptr) *clamped = std::move(builder.clamped);
  return std::move(builder.result);
}

const std::string& Mixer::source_of(const std::string& tensor) const {
  const auto found = sources_.find(tensor);
  return found == sources_.end() ? tensor : found->second;
}

bool Mixer::is_adjustable(const std::string& tensor) const { return declared_.contains(tensor); }

bool Mixer::is_supplier(std::size_t position) const {
  return kinds_[position] == Kind::constant || kinds_[position] == Kind::copy || kinds_[position] == Kind::conversion;
}

const Tensor* Mixer::constant(const std::string& tensor) const {
  const auto found = constants_.find(source_of(tensor));
  return found == constants_.end() ? nullptr : &found->second;
}

}  // namespace whydiff
