#include "exact/evaluate.h"

#include <algorithm>
#include <new>
#include <unordered_map>

#include "core/cancel.h"
#include "exact/opset.h"
#include "exact/registry.h"
#include "exact/scope.h"

namespace whydiff::exact {
namespace {

/// An empty tensor costs no memory however long its other axes are, but loops over them would never end.
constexpr Index kMaxSpanOfEmptyTensor = Index{1} << 28;

/// An error that already names the node where it arose.
class NodeError : public Error {
 public:
  NodeError(const Node& node, std::string_view problem)
      : Error("node \"{}\" ({}): {}", node.name, node.op_type, problem) {}
};

Value read(const Lookup& lookup, const std::string& name) {
  std::optional<Value> value = lookup(name);
  if (!value) throw Unsupported(fmt::format("\"{}\" is missing, or of a type that whydiff does not hold", name));
  return *std::move(value);
}

void check_input(Value& value) {
  if (value.sequence) return;
  if (!is_float(value.type) || !is_float(value.tensor.dtype())) value.tensor = converted(value.tensor, value.type);
  if (value.tensor.size() > 0) return;
  Index span = 1;
  for (const Index extent : value.tensor.shape()) span *= std::max<Index>(extent, 1);
  if (span > kMaxSpanOfEmptyTensor) {
    throw Unsupported(fmt::format("the empty tensor {} is too long", shape_text(value.tensor.shape())));
  }
}

/// For each value that a graph's nodes read, the last node to do so, or null if it is an output.
std::unordered_map<std::string_view, const Node*> last_readers(const Graph& graph) {
  std::unordered_map<std::string_view, const Node*> readers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) readers[name] = &node;
    for (const std::string& name : node.captures) readers[name] = &node;
  }
  for (const ValueInfo& output : graph.outputs) readers[output.name] = nullptr;
  return readers;
}

}  // namespace

Values Scope::run(const Node& node) const {
  stop_if_cancelled();
  try {
    return caller_ != nullptr ? run_bound(bound_to_caller(node)) : run_bound(node);
  } catch (const NodeError& error) {
    // The innermost and the outermost node say enough.
    if (depth_ > 0) throw;
    throw NodeError(node, error.what());
  } catch (const Error& error) {
    throw NodeError(node, error.what());
  } catch (const std::bad_alloc&) {
    throw NodeError(node, "it needs more memory than there is");
  } catch (const std::length_error&) {
    throw NodeError(node, "it needs more memory than there is");
  }
}

const Node* Scope::producer(const std::string& name) const {
  const std::vector<Node>& nodes = model_.graph.nodes;
  const auto found =
      std::ranges::find_if(nodes, [&](const Node& node) { return std::ranges::count(node.outputs, name) > 0; });
  return depth_ > 0 || found == nodes.end() ? nullptr : &*found;
}

Node Scope::bound_to_caller(Node node) const {
  for (std::string& name : node.inputs) {
    if (std::ranges::count(caller_->omitted, name) > 0) name.clear();
  }
  for (auto entry = node.attributes.begin(); entry != node.attributes.end();) {
    if (const auto* reference = std::get_if<AttributeReference>(&entry->second)) {
      const auto& given = caller_->node.attributes;
      const auto& source = given.contains(reference->name) ? given : caller_->function.defaults;
      const auto found = source.find(reference->name);
      if (found == source.end()) {
        entry = node.attributes.erase(entry);
        continue;
      }
      if (std::holds_alternative<std::shared_ptr<const Graph>>(found->second)) {
        throw Unsupported("passing a graph to a function is not implemented");
      }
      entry->second = found->second;
    }
    ++entry;
  }
  return node;
}

Values Scope::run_bound(const Node& node) const {
  Values inputs(node.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    Value value = read(*lookup_, node.inputs[i]);
    if (hooks_.on_input) value = hooks_.on_input(node, i, value);
    check_input(value);
    inputs[i] = std::move(value);
  }

  Values outputs;
  try {
    outputs = compute(node, inputs);
  } catch (const Unsupported&) {
    if (!hooks_.fallback) throw;
    outputs = hooks_.fallback(node, inputs, *opsets_);
  }

  outputs.resize(node.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::optional<Value>& output = outputs[i];
    if (node.outputs[i].empty()) output.reset();
    if (output && hooks_.on_output) output = hooks_.on_output(node, i, *output);
  }
  return outputs;
}

Values Scope::compute(const Node& node, const Values& inputs) const {
  Values outputs;
  if (const auto function = model_.functions.find({node.domain, node.op_type}); function != model_.functions.end()) {
    outputs = call(function->second, node, inputs);
  } else {
    const Index version = opset_of(node, *opsets_);
    outputs = operator_for(node, version).run(Call(node, inputs, version, *this)).values;
  }
  for (std::size_t i = outputs.size(); i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty()) throw Unsupported(fmt::format("output {} of {} is not implemented", i, node.op_type));
  }
  return outputs;
}

Values Scope::call(const Function& function, const Node& node, const Values& inputs) const {
  const std::vector<ValueInfo>& parameters = function.body.inputs;
  if (inputs.size() > parameters.size())
    throw Error("the function takes {} inputs, not {}", parameters.size(), inputs.size());
  Caller caller{node, function};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (i >= inputs.size() || !inputs[i]) caller.omitted.push_back(parameters[i].name);
  }
  Scope body = *this;
  body.caller_ = &caller;
  if (!function.opsets.empty()) body.opsets_ = &function.opsets;
  const std::vector<Value> outputs = body.run_nested(function.body, inputs, nullptr);
  return {outputs.begin(), outputs.end()};
}

std::vector<Value> Scope::run(const Graph& graph, const std::vector<Value>& inputs) const {
  if (inputs.size() != graph.inputs.size()) {
    throw Error("its subgraph takes {} inputs, but gets {}", graph.inputs.size(), inputs.size());
  }
  return run_nested(graph, {inputs.begin(), inputs.end()}, lookup_);
}

std::vector<Value> Scope::run_nested(const Graph& graph, const Values& inputs, const Lookup* enclosing) const {
  stop_if_cancelled();
  if (depth_ >= kMaxNesting) throw Error("subgraphs and functions nest more than {} deep", kMaxNesting);
  if (++graph_runs_ > kMaxGraphRuns) throw Error("it has not ended after {} iterations", with_commas(kMaxGraphRuns));

  std::unordered_map<std::string, std::optional<Value>> locals;
  for (std::size_t i = 0; i < inputs.size(); ++i) locals[graph.inputs[i].name] = inputs[i];
  const Lookup lookup = [&](const std::string& name) -> std::optional<Value> {
    if (const auto local = locals.find(name); local != locals.end()) return local->second;
    if (const auto weight = graph.initializers.find(name); weight != graph.initializers.end())
      return Value(weight->second);
    return enclosing != nullptr ? (*enclosing)(name) : std::nullopt;
  };
  Scope inner = *this;
  inner.lookup_ = &lookup;
  ++inner.depth_;
  const auto readers = last_readers(graph);
  for (const Node& node : graph.nodes) {
    Values outputs = inner.run(node);
    // A branch can hold a whole model, so values go as soon as they can.
    for (const std::string& name : node.inputs) {
      if (const auto local = locals.find(name); local != locals.end() && readers.at(name) == &node)
        local->second.reset();
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) locals[node.outputs[i]] = std::move(outputs[i]);
  }

  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueInfo& output : graph.outputs) outputs.push_back(read(lookup, output.name));
  return outputs;
}

Values evaluate(const Model& model, const Node& node, const Lookup& lookup, const Hooks& hooks) {
  std::int64_t graph_runs = 0;
  return Scope(model, lookup, hooks, graph_runs).run(node);
}

}  // namespace whydiff::exact
