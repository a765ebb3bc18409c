#include "trace/truth.h"

#include <algorithm>
#include <numeric>

#include "core/deadline.h"
#include "core/progress.h"
#include "device/simulation.h"
#include "exact/traits.h"
#include "ir/openvino/reader.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// Any draws are as true as those that exact borrowed, if there are as many.
void take_draws(const Tensor& draws, exact::Value& value) {
  if (value.sequence || !same_extents(draws.shape(), value.tensor.shape())) return;
  value.tensor = converted(draws, is_float(value.type) ? DType::f64 : value.type).reshaped(value.tensor.shape());
}

}  // namespace

Truth::Truth(const Model& model_to_run, const TensorMap& inputs, const Recording& stand_ins, Spill& spill,
             double timeout)
    : model(model_to_run), edges(model.graph), folded(folded_tensors(model.graph)), interpreter(model, timeout) {
  for (const auto& [name, tensor] : inputs) record(name, exact::Value(tensor), spill);
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (edges.is_output(name)) record(name, exact::Value(tensor), spill);
  }
  NodeList all(model.graph.nodes.size());
  std::iota(all.begin(), all.end(), 0);

  const auto draws = [&](std::size_t position) {
    // exact runs an operator that may draw, unless it does.
    const auto borrowed = interpreter.borrowed().find(position);
    return (borrowed != interpreter.borrowed().end() && borrowed->second.may_draw) ||
           draws_random_numbers(node(position));
  };
  std::size_t done = 0;
  Walk walk{whydiff::lookup_in(inputs)};
  walk.on_failure = [&](std::size_t position, const std::string& reason) { failures[position] = reason; };
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    report_progress("running on exact", position + 1, all.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node(position).outputs[i];
      std::optional<exact::Value>& output = outputs[i];
      if (output && stand_ins.contains(name) && draws(position)) take_draws(load(stand_ins, name), *output);
      if (!output && stand_ins.contains(name)) output = exact::Value(load(stand_ins, name));
      if (output && !name.empty()) record(name, *output, spill);
    }
    ++done;
  };
  try {
    const Deadline deadline(Deadline::in(timeout));
    interpreter.run(all, walk);
  } catch (const DeadlinePassed&) {
    throw Overdue("exact", shown_name(node(done)), model.path, timeout);
  }

  std::ranges::copy_if(all, std::back_inserter(random_nodes), draws);
  random_tensors = edges.tensors_after(random_nodes);
}

void Truth::record(const std::string& name, const exact::Value& value, Spill& spill) {
  if (value.sequence) {
    sequences.insert(name);
    return;
  }
  tensors[name] = spill.keep(name, value.tensor);
  facts[name] = {value.type, value.tensor.shape(), peak_of(value.tensor)};
}

exact::Lookup Truth::lookup_in(const Recording& recording) const {
  return [this, &recording](const std::string& name) -> std::optional<exact::Value> {
    if (!recording.contains(name)) return std::nullopt;
    Tensor tensor = load(recording, name);
    const auto known = facts.find(name);
    if (known == facts.end()) return exact::Value(tensor);
    const auto& [type, shape, peak] = known->second;
    if (same_extents(tensor.shape(), shape)) tensor = tensor.reshaped(shape);
    return exact::Value(is_float(type) && is_float(tensor.dtype()) ? tensor : converted(tensor, type), type);
  };
}

std::optional<TensorMap> Truth::simulate(const Alterations& alterations, const Names& goals) {
  // Altered tensors and all that follows are recomputed; the rest is read back.
  NodeList readers;
  Recording start = tensors;
  NameSet stale;
  for (const auto& [name, alter] : alterations) {
    readers.insert(readers.end(), edges.consumers(name).begin(), edges.consumers(name).end());
  }
  stale = edges.tensors_after(readers);
  for (const auto& [name, alter] : alterations) {
    if (!stale.contains(name) && start.contains(name)) start[name] = entry_of(name, alter(load(tensors, name)));
  }
  for (const std::string& name : stale) start.erase(name);

  TensorMap results;
  for (const std::string& goal : goals) {
    if (start.contains(goal)) results[goal] = load(start, goal);
  }
  const NameSet wanted(goals.begin(), goals.end());
  bool failed = false;
  Walk walk{lookup_in(start)};
  walk.on_failure = [&](std::size_t /*position*/, const std::string& /*reason*/) { failed = true; };
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node(position).outputs[i];
      std::optional<exact::Value>& output = outputs[i];
      if (!output || output->sequence) continue;
      if (std::ranges::binary_search(random_nodes, position) && tensors.contains(name))
        take_draws(load(tensors, name), *output);
      if (const auto alter = alterations.find(name); alter != alterations.end()) {
        output->tensor = alter->second(output->tensor);
      }
      if (wanted.contains(name)) results[name] = output->tensor;
    }
  };
  interpreter.run(edges.nodes_behind(goals, [&](const std::string& name) { return start.contains(name); }), walk);
  const bool complete = std::ranges::all_of(goals, [&](const std::string& goal) { return results.contains(goal); });
  return failed || !complete ? std::nullopt : std::optional(results);
}

Names Truth::node_names(const NodeList& nodes) const {
  Names names;
  NameSet seen;
  for (const std::size_t position : nodes) {
    const bool is_constant =
        std::ranges::all_of(node(position).outputs, [&](const std::string& name) { return edges.is_constant(name); });
    const std::string& name = shown_name(node(position));
    if ((!is_constant || position == nodes.back()) && seen.insert(name).second) names.push_back(name);
  }
  return names;
}

Names activations_of(const Graph& graph) {
  NameSet outputs;
  for (const ValueInfo& output : graph.outputs) outputs.insert(output.name);
  Names names = names_of(graph.inputs);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const bool is_weight = (traits::is_constant(node) || prepares_weights(node)) && !outputs.contains(name);
      if (!name.empty() && !is_weight) names.push_back(name);
    }
  }
  return names;
}

}  // namespace whydiff
