#include "device/simulation.h"

#include <algorithm>
#include <cmath>

#include "core/loss.h"
#include "device/mixed_types.h"
#include "device/rounding.h"
#include "exact/layout.h"
#include "exact/traits.h"
#include "ir/operators.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

bool casts_to_integer(const Node& node) {
  const std::optional<DType> to = traits::cast_type(node);
  return to && !is_float(*to);
}

bool reads_any(const Node& node, const NameSet& tensors) {
  return std::ranges::any_of(node.reads(), [&](const std::string& name) { return tensors.contains(name); });
}

/// What no toolchain can compute beforehand, even if it is given the shapes.
void add_variables(const Graph& graph, NameSet& variables) {
  for (const ValueInfo& input : graph.inputs) variables.insert(input.name);
  for (const Node& node : graph.nodes) {
    for (const Graph* inner : subgraphs_of(node)) add_variables(*inner, variables);
    if (!traits::reads_only_shape(node) && !traits::fills(node) && reads_any(node, variables))
      variables.insert(node.outputs.begin(), node.outputs.end());
  }
}

/// The device's ways with a node that computes in f32.
DeviceModel in_f32(const DeviceModel& device) {
  return {.operands = device.operands == Number::tf32 ? device.operands : std::nullopt, .order = device.order};
}

class Simulation {
 public:
  Simulation(const DeviceModel& device, const Model& model, const SimulationOptions& options)
      : device_(device),
        weights_(device.weights.value_or(device.storage)),
        precision_(dtype_of(device.storage)),
        is_mixed_(options.is_mixed || mixes_types(model, precision_)),
        on_clamped_(options.on_clamped),
        folded_(folded_tensors(model.graph)) {
    add_variables(model.graph, variables_);
    for (const auto& [name, function] : model.functions) add_variables(function.body, variables_);
  }

  exact::Value on_input(const Node& node, std::size_t position, const exact::Value& value) {
    if (position == 0) sums_in_f32 = is_folded(node) || is_kept(value.type);
    if (value.sequence || !is_float(value.type) || traits::is_setting(node, position) || is_folded(node)) return value;
    // A cast to the storage rounds in the device's way.
    if (is_kept(value.type) && traits::cast_type(node) == precision_)
      return {held(value.tensor, device_.storage), value.type};
    if (is_kept(value.type)) return as_declared(value);
    // Rounding what is picked from a table is the same as rounding all of it, and far less work.
    if (looks_up_constant(node)) return value;
    const std::string& name = node.inputs[position];
    if (variables_.contains(name)) return {held(value.tensor, device_.storage), value.type};
    if (weights_ != Number::i8 || !traits::multiplies(node)) return {held_constant(name, value.tensor), value.type};
    if (traits::is_factor(node, position)) {
      return {by_channel(value.tensor, traits::output_channel_axis(node, position, std::ssize(value.tensor.shape()))),
              value.type};
    }
    // Integer kernels add their biases at 32 bits.
    return device_.storage == Number::i8 ? value : exact::Value(held_constant(name, value.tensor), value.type);
  }

  exact::Value on_output(const Node& node, std::size_t position, const exact::Value& value) const {
    if (value.sequence || !is_float(value.type)) return value;
    if (is_folded(node) || is_kept(value.type)) return as_declared(value);
    const std::string& name = node.outputs[position];
    const Tensor picked = looks_up_constant(node) ? held_constant(node.inputs[0], value.tensor) : value.tensor;
    return {variables_.contains(name) ? held(picked, device_.storage) : held_constant(name, picked), value.type};
  }

  /// Of the node whose inputs were read last.
  bool sums_in_f32 = false;

 private:
  static exact::Value as_declared(const exact::Value& value) {
    return {converted(value.tensor, value.type), value.type};
  }

  bool is_kept(DType declared) const { return emulated_type(declared, precision_, is_mixed_) != precision_; }

  bool is_folded(const Node& node) const {
    if (node.outputs.empty()) return false;
    // A weight gets its grid once, from the node that reads it.
    return folded_.contains(node.outputs[0]) || (weights_ == Number::i8 && !variables_.contains(node.outputs[0]));
  }

  bool looks_up_constant(const Node& node) const {
    return traits::indexed_axis(node, 1) && !variables_.contains(node.inputs.at(0));
  }

  Tensor held(const Tensor& tensor, Number number) const {
    const DType type = dtype_of(number);
    const bool is_plain = number_of(type) == number && device_.rounding != Rounding::toward_zero &&
                          device_.subnormals != Subnormals::flushed && device_.overflow != Overflow::saturates;
    return converted(is_plain ? tensor : rounded_by(tensor, number, device_), type);
  }

  Tensor held_constant(const std::string& name, const Tensor& tensor) const {
    const Number number = constants_type(device_);
    const FloatFormat& format = format_of(number);
    if (device_.constants == LargeConstants::overflow || format_of(tensor.dtype()).largest <= format.largest)
      return held(tensor, number);
    const double peak = peak_of(tensor);
    if (range_of(peak, format) != Range::too_large) return held(tensor, number);
    if (on_clamped_) on_clamped_(name, peak);
    return held(clamped_to(tensor, format), number);
  }

  Tensor by_channel(const Tensor& weight, std::optional<std::int64_t> axis) const {
    if (!axis || weight.size() == 0) return held(weight, Number::i8);
    exact::Reals channels = exact::Reals::copy_of(exact::with_axis_moved(weight, *axis, 0));
    const std::int64_t count = channels.shape()[0];
    for (std::int64_t i = 0; i < count; ++i)
      round_values(channels.row(i, channels.size() / count), Number::i8, device_);
    return exact::with_axis_moved(channels.tensor(), 0, *axis);
  }

  DeviceModel device_;
  Number weights_;
  DType precision_;
  bool is_mixed_;
  std::function<void(const std::string&, double)> on_clamped_;
  NameSet folded_;
  NameSet variables_;
};

}  // namespace

NameSet data_tensors(const Graph& graph) {
  const Names inputs = names_of(graph.inputs);
  NameSet data(inputs.begin(), inputs.end());
  for (const Node& node : graph.nodes) {
    if (!traits::reads_only_shape(node) && reads_any(node, data)) {
      data.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return data;
}

NameSet folded_tensors(const Graph& graph) {
  const NameSet data = data_tensors(graph);
  const Names outputs = names_of(graph.outputs);
  NameSet stored(outputs.begin(), outputs.end());
  NameSet folded;
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    const bool on_device = std::ranges::any_of(node.outputs, [&](const std::string& name) {
      return data.contains(name) || (stored.contains(name) && !casts_to_integer(node));
    });
    if (!on_device) {
      folded.insert(node.outputs.begin(), node.outputs.end());
      continue;
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!traits::is_setting(node, i)) stored.insert(node.inputs[i]);
    }
    stored.insert(node.captures.begin(), node.captures.end());
  }
  return folded;
}

DType emulated_type(DType declared, DType precision, bool is_mixed) {
  return is_mixed && declared != DType::f16 ? declared : precision;
}

DeviceModel running(const Model& model, DeviceModel device) {
  if (device.storage == Number::i8 && std::ranges::any_of(model.graph.nodes, traits::is_quantizer))
    device.storage = Number::f32;
  return device;
}

Number constants_type(const DeviceModel& device) {
  return device.weights == Number::i8 ? device.storage : device.weights.value_or(device.storage);
}

exact::Hooks simulating(const DeviceModel& device, const Model& model, const SimulationOptions& options) {
  const auto simulation = std::make_shared<Simulation>(running(model, device), model, options);
  const exact::Sums narrow = sums_of(device);
  const exact::Sums wide = sums_of(in_f32(device));
  exact::Hooks hooks{std::bind_front(&Simulation::on_input, simulation),
                     std::bind_front(&Simulation::on_output, simulation)};
  for (const auto part : {&exact::Sums::operands, &exact::Sums::partials, &exact::Sums::totals}) {
    if (!(narrow.*part)) continue;
    hooks.sums.*part = [simulation, if_narrow = narrow.*part, if_wide = wide.*part](std::span<double> values) {
      if (const exact::Sums::Round& round = simulation->sums_in_f32 ? if_wide : if_narrow) round(values);
    };
  }
  return hooks;
}

}  // namespace whydiff
