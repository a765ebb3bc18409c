#include "trace/truth.h"

#include <algorithm>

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
             double timeout, Pace pace)
    : model(model_to_run),
      edges(model.graph),
      folded(folded_tensors(model.graph)),
      interpreter(model, timeout),
      stand_ins_(stand_ins),
      spill_(spill),
      timeout_(timeout),
      seconds_left_(timeout) {
  for (const auto& [name, tensor] : inputs) record(name, exact::Value(tensor));
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (edges.is_output(name)) record(name, exact::Value(tensor));
  }
  if (pace == Pace::at_once) finish();
}

void Truth::finish() {
  while (advance()) report_progress("running on exact", nodes_done_, model.graph.nodes.size());
}

bool Truth::draws(std::size_t position) const {
  // exact runs an operator that may draw, unless it does.
  const std::optional<Interpreter::Loan> loan = interpreter.loan_for(position);
  return (loan && loan->may_draw) || draws_random_numbers(node(position));
}

bool Truth::advance() {
  if (nodes_done_ == model.graph.nodes.size()) return false;
  const std::size_t position = nodes_done_;
  Walk walk{
      [&](const std::string& name) { return live_.contains(name) ? std::optional(live_.at(name)) : std::nullopt; }};
  walk.on_failure = [&](std::size_t /*position*/, const std::string& reason) { failures[position] = reason; };
  walk.after = [&](std::size_t /*position*/, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node(position).outputs[i];
      std::optional<exact::Value>& output = outputs[i];
      if (output && stand_ins_.contains(name) && draws(position)) take_draws(load(stand_ins_, name), *output);
      if (!output && stand_ins_.contains(name)) output = exact::Value(load(stand_ins_, name));
      if (output && !name.empty()) record(name, *output);
    }
  };
  const Deadline::Time end = Deadline::in(seconds_left_);
  try {
    const Deadline deadline(end);
    interpreter.run({position}, walk);
  } catch (const DeadlinePassed&) {
    throw Overdue("exact", shown_name(node(position)), model.path, timeout_);
  }
  seconds_left_ = std::chrono::duration<double>(end - Deadline::Time::clock::now()).count();
  for (const std::string& name : node(position).reads()) {
    const NodeList& readers = edges.consumers(name);
    if (readers.empty() || readers.back() == position) live_.erase(name);
  }
  if (draws(position)) random_nodes.push_back(position);
  if (++nodes_done_ == model.graph.nodes.size()) random_tensors = edges.tensors_after(random_nodes);
  return true;
}

void Truth::record(const std::string& name, const exact::Value& value) {
  if (!edges.consumers(name).empty()) live_[name] = value;
  if (value.sequence) {
    sequences.insert(name);
    return;
  }
  tensors[name] = spill_.keep(name, value.tensor);
  facts[name] = {value.type, value.tensor.shape(), peak_of(value.tensor)};
  bytes_recorded_ += static_cast<std::int64_t>(value.tensor.byte_size());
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
