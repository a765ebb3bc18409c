#include "runtime/interpreter.h"

#include <unordered_map>

#include "core/deadline.h"
#include "core/error.h"
#include "exact/traits.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

/// Garbage from a device can make a loop endless, and then only that experiment fails.
exact::Values evaluate_until(Deadline::Time end, const Model& model, const Node& node, const exact::Lookup& lookup,
                             const exact::Hooks& hooks) {
  try {
    const Deadline deadline(end);
    return exact::evaluate(model, node, lookup, hooks);
  } catch (const DeadlinePassed&) {
    // The caller's own deadline may be the one.
    stop_if_cancelled();
    throw Error("exact did not finish node \"{}\" within --timeout", node.name);
  }
}

}  // namespace

Interpreter::Interpreter(const Model& model, double timeout) : model_(&model), timeout_(timeout) {}

Interpreter::~Interpreter() = default;

std::optional<Interpreter::Loan> Interpreter::loan_for(std::size_t node) const {
  const std::lock_guard lock(borrowing_);
  return borrowed_.contains(node) ? std::optional(borrowed_.at(node)) : std::nullopt;
}

exact::Values Interpreter::borrow(const Node& node, const exact::Values& inputs, const Opsets& opsets,
                                  const std::string& lack) {
  const auto refusal = [&](std::string_view why) {
    return exact::Unsupported(fmt::format("{}, and ONNX Runtime cannot stand in: {}", lack, why));
  };
  if (model_->format != ModelFormat::onnx) throw exact::Unsupported(lack);
  // Inputs are renamed, since the same tensor may have been changed in different ways for different positions.
  Node alone = node;
  TensorMap feed;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const std::optional<exact::Value>& input = inputs[i];
    if (!input || input->sequence) throw refusal("an input is not a numeric tensor");
    alone.inputs[i] = fmt::format("whydiff_input_{}", i);
    feed[alone.inputs[i]] = converted(input->tensor, input->type);
  }
  TensorMap results;
  try {
    if (!stand_in_) stand_in_ = std::make_unique<WorkerSession>(parse_spec("ort,opt=none,threads=1"), timeout_);
    if (!stand_in_->load(alone, feed, opsets)) throw refusal("the node has an attribute that cannot be passed on");
    results = stand_in_->infer(feed);
  } catch (const Error& error) {
    throw refusal(error.what());
  } catch (const WorkerFailure& failure) {
    stand_in_.reset();
    throw refusal(fmt::format("it {}.", failure.what()));
  }
  exact::Values outputs(node.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    const auto result = results.find(node.outputs[i]);
    if (result == results.end()) throw refusal("an output is not a numeric tensor");
    outputs[i] = exact::Value(result->second);
  }
  return outputs;
}

void Interpreter::run(const NodeList& nodes, const Walk& walk) {
  const Graph& graph = model_->graph;
  std::unordered_map<std::string, std::size_t> last_reader;
  for (const std::size_t position : nodes) {
    for (const std::string& name : graph.nodes[position].reads()) last_reader[name] = position;
  }
  std::unordered_map<std::string, exact::Value> live;
  const exact::Lookup lookup = [&](const std::string& name) -> std::optional<exact::Value> {
    if (const auto value = live.find(name); value != live.end()) return value->second;
    if (const auto weight = graph.initializers.find(name); weight != graph.initializers.end()) {
      return exact::Value(weight->second);
    }
    return walk.outside(name);
  };

  const Deadline::Time end = Deadline::in(timeout_);
  for (const std::size_t position : nodes) {
    const bool replaced = walk.substitutes != nullptr && walk.substitutes->contains(position);
    const Node& node = replaced ? walk.substitutes->at(position) : graph.nodes[position];
    exact::Hooks hooks = walk.hooks;
    hooks.fallback = [&](const Node& lacking, const exact::Values& inputs, const Opsets& opsets) {
      try {
        throw;
      } catch (const exact::Unsupported& lack) {
        // A changed node is a guess, which is not worth weaker evidence.
        if (replaced) throw;
        const std::lock_guard lock(borrowing_);
        exact::Values outputs = borrow(lacking, inputs, opsets, lack.what());
        borrowed_[position] = {lacking.op_type, lack.what(), exact::has_operator(lacking),
                               traits::may_draw_random_numbers(lacking)};
        return outputs;
      }
    };
    if (!hooks.on_undefined) hooks.on_undefined = [](const Node&, const Tensor&) {};
    exact::Values outputs(node.outputs.size());
    try {
      outputs = evaluate_until(end, *model_, node, lookup, hooks);
    } catch (const std::runtime_error& failure) {
      if (!walk.on_failure) throw;
      walk.on_failure(position, failure.what());
    }
    if (walk.after) walk.after(position, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::optional<exact::Value>& output = outputs[i];
      if (output && last_reader.contains(node.outputs[i])) live[node.outputs[i]] = std::move(*output);
    }
    for (const std::string& name : node.reads()) {
      if (last_reader[name] == position) live.erase(name);
    }
  }
}

exact::Lookup lookup_in(const TensorMap& tensors) {
  return [&tensors](const std::string& name) {
    const auto found = tensors.find(name);
    return found == tensors.end() ? std::nullopt : std::optional(exact::Value(found->second));
  };
}

}  // namespace whydiff
