#include "reproducer/specimen.h"

#include <algorithm>

#include "causes/failure.h"
#include "core/loss.h"
#include "device/mixed_types.h"
#include "device/rounding.h"
#include "device/simulation.h"
#include "exact/traits.h"
#include "ir/onnx/nodes.h"
#include "ir/onnx/writer.h"
#include "ir/operators.h"
#include "metrics/alike.h"
#include "runtime/emulation.h"

namespace whydiff {
namespace {

Symptom symptom_of(const Finding& finding) {
  if (failure_in(finding)) return Symptom::dead_worker;
  switch (finding.cause) {
    case Cause::wrong_operator:
    case Cause::graph_rewrite:
    case Cause::non_finite: return Symptom::wrong_operator;
    default: return Symptom::missed_requirement;
  }
}

/// The tensor in the type and shape that the model gives it.
std::optional<Tensor> value_in(const Truth& truth, const Recording& recording, const std::string& name) {
  const std::optional<exact::Value> value = truth.lookup_in(recording)(name);
  return value ? std::optional(converted(value->tensor, value->type)) : std::nullopt;
}

ValueInfo input_declaration(const Graph& graph, const std::string& name, const Tensor& tensor, bool is_dynamic) {
  ValueInfo info = declaration_of(name, tensor);
  const auto declared = std::ranges::find(graph.inputs, name, &ValueInfo::name);
  for (std::size_t axis = 0; is_dynamic && info.dimensions && axis < info.dimensions->size(); ++axis) {
    const bool is_known = declared != graph.inputs.end() && declared->dimensions && axis < declared->dimensions->size();
    // Shape vectors and the like need their extents to be understood.
    if (is_known ? (*declared->dimensions)[axis].extent < 0 : axis == 0 && info.dimensions->size() > 1)
      (*info.dimensions)[axis].extent = -1;
  }
  return info;
}

}  // namespace

Scene::Scene(const Truth& its_truth, const Side& its_side, const Options& given, const Finding& found)
    : truth(its_truth),
      side(its_side),
      options(given),
      finding(found),
      symptom(symptom_of(found)),
      culprit(truth.edges.producer(found.tensor)),
      is_live(side.spec.has_value()) {
  if (symptom == Symptom::wrong_operator) spoiled = {finding.tensor};
  if (symptom != Symptom::missed_requirement || !culprit) return;
  for (const std::string& name : truth.edges.tensors_after({*culprit})) {
    // The recorded call may have been a right one.
    if (finding.cause == Cause::nondeterministic) spoiled.insert(name);
    const bool is_output = side.outputs.contains(name);
    if (!truth.tensors.contains(name) || (!is_output && !side.tensors.contains(name))) continue;
    const auto metrics =
        measure_alike(load(truth.tensors, name), is_output ? side.outputs.at(name) : load(side.tensors, name));
    if (!metrics || !options.requirement.met_by(*metrics)) spoiled.insert(name);
  }
}

Revision Specimen::revision(const Model& model, const TensorMap& expected) const {
  Revision revision;
  Graph& graph = revision.graph;
  for (const std::size_t position : nodes) revision.add(model.graph.nodes[position], position);
  for (const auto& [name, tensor] : inputs)
    graph.inputs.push_back(input_declaration(model.graph, name, tensor, is_dynamic));
  graph.initializers = constants;
  for (const std::string& name : names_of(model.graph.optional_inputs)) {
    if (constants.contains(name)) graph.optional_inputs.push_back(declaration_of(name, constants.at(name)));
  }
  for (const std::string& name : outputs) {
    ValueInfo& output =
        graph.outputs.emplace_back(expected.contains(name) ? declaration_of(name, expected.at(name)) : ValueInfo{name});
    // A runtime whose fault is the shape would refuse the model, or take the shape from here.
    if (output.dimensions) std::ranges::fill(*output.dimensions, Dimension{});
  }
  return revision;
}

std::optional<Specimen> cut_out(const Scene& scene, NodeList nodes, bool is_dynamic) {
  const Truth& truth = scene.truth;
  const Graph& graph = truth.model.graph;
  std::ranges::sort(nodes);
  const Names made = outputs_of(graph, nodes);
  const NameSet inside(made.begin(), made.end());
  const NameSet data = data_tensors(graph);
  Specimen specimen{nodes};
  // A device that needs static shapes was given them, and a script should give it the same.
  specimen.is_dynamic = is_dynamic && scene.side.identity.bound_inputs.empty();
  NameSet read;
  for (const std::size_t position : nodes) {
    for (const std::string& name : truth.node(position).reads()) {
      if (!read.insert(name).second || inside.contains(name)) continue;
      if (graph.initializers.contains(name)) specimen.constants[name] = graph.initializers.at(name);
      // A weight of a type that whydiff does not hold is copied as it is.
      if (!truth.edges.producer(name) && truth.edges.is_constant(name)) continue;
      // Rounded inputs would hide what rounding does, so those faults start from the true values.
      const bool wants_own = !scene.is_live || scene.symptom == Symptom::wrong_operator;
      const bool is_own = wants_own && scene.side.tensors.contains(name);
      const std::optional<Tensor> value = value_in(truth, is_own ? scene.side.tensors : truth.tensors, name);
      if (!value || (!scene.is_live && !is_own && data.contains(name))) return std::nullopt;
      // With fixed shapes, a runtime folds what is computed from them.
      const bool is_constant = truth.edges.is_constant(name) || (!is_dynamic && !data.contains(name));
      (is_constant ? specimen.constants : specimen.inputs)[name] = *value;
    }
  }
  for (const std::size_t position : nodes) {
    const Names& results = truth.node(position).outputs;
    const bool is_last = std::ranges::none_of(results, [&](const std::string& name) { return read.contains(name); });
    for (const std::string& name : results) {
      const bool is_blamed = scene.symptom == Symptom::wrong_operator && name == scene.finding.tensor;
      const bool is_wanted = is_last ? truth.tensors.contains(name) || !truth.edges.consumers(name).empty() : false;
      if (is_wanted || is_blamed || truth.edges.is_output(name)) specimen.outputs.push_back(name);
    }
  }
  return specimen.outputs.empty() ? std::nullopt : std::optional(specimen);
}

bool is_emulated_by_casts(const Scene& scene) {
  const Spec& spec = scene.side.spec.value();
  if (!spec.is_built_in() || scene.truth.model.format != ModelFormat::onnx) return false;
  const DeviceModel device = emulated_device(spec);
  const bool is_castable = device.storage == Number::f16 || device.storage == Number::bf16;
  return is_castable && device == DeviceModel{.storage = device.storage, .constants = device.constants};
}

Revision with_emulated_storage(const Revision& revision, const Truth& truth, const DeviceModel& device) {
  const DType precision = dtype_of(device.storage);
  const Graph& graph = revision.graph;
  const NameSet folded = folded_tensors(graph);
  const bool is_mixed = mixes_types(with_graph(truth.model, graph), precision);
  const auto is_stored = [&](DType type) {
    return is_float(type) && emulated_type(type, precision, is_mixed) == precision;
  };
  Revision result{{{}, graph.inputs, {}, graph.outputs}};
  const auto add_cast = [&](const std::string& from, const std::string& to, DType type) {
    result.add(cast_node(to, from, to, type));
  };
  const auto add_storage = [&](const std::string& from, const std::string& to) {
    add_cast(from, to + "/narrow", precision);
    add_cast(to + "/narrow", to, DType::f32);
  };
  std::map<std::string, std::string> stored;
  for (const ValueInfo& input : graph.inputs) {
    if (input.dtype && is_stored(*input.dtype)) add_storage(input.name, stored[input.name] = input.name + "/stored");
  }
  for (const auto& [name, tensor] : graph.initializers) {
    result.graph.initializers[name] = is_float(tensor.dtype()) ? converted(tensor, DType::f32) : tensor;
    if (!is_stored(tensor.dtype())) continue;
    const FloatFormat& format = format_of(precision);
    const bool is_clamped =
        device.constants != LargeConstants::overflow && range_of(peak_of(tensor), format) == Range::too_large;
    if (is_clamped) result.graph.initializers[name + "/clamped"] = converted(clamped_to(tensor, format), DType::f32);
    add_storage(is_clamped ? name + "/clamped" : name, stored[name] = name + "/stored");
  }
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    Node node = graph.nodes[position];
    const bool is_folded = folded.contains(node.outputs[0]);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_exempt = (traits::is_setting(node, i) || is_folded) && graph.initializers.contains(node.inputs[i]);
      if (stored.contains(node.inputs[i]) && !is_exempt) node.inputs[i] = stored.at(node.inputs[i]);
    }
    Names rounded;
    for (std::string& name : node.outputs) {
      if (is_folded || !truth.facts.contains(name) || !is_stored(truth.facts.at(name).type)) continue;
      rounded.push_back(std::exchange(name, name + "/wide"));
    }
    if (traits::cast_type(node) && !rounded.empty())
      node = cast_node(node.name, node.inputs[0], node.outputs[0], DType::f32);
    result.add(std::move(node), revision.origins[position]);
    for (const std::string& name : rounded) add_storage(name + "/wide", name);
  }
  for (ValueInfo& output : result.graph.outputs) {
    if (output.dtype && is_float(*output.dtype)) output.dtype = DType::f32;
  }
  return result;
}

}  // namespace whydiff
