#include "support.h"

namespace whydiff::exact {

Value floats(const Doubles& values, const std::optional<Shape>& shape) {
  return {Tensor::from_doubles(DType::f64, shape.value_or(Shape{std::ssize(values)}), values), DType::f32};
}

Value ints(const Ints& values, DType type, const std::optional<Shape>& shape) {
  return Value(Tensor::from_integers(type, shape.value_or(Shape{std::ssize(values)}), values));
}

Doubles doubles_of(const Value& value) {
  const Tensor wide = converted(value.tensor, DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

Ints ints_of(const Value& value) {
  const Tensor wide = converted(value.tensor, DType::i64);
  return {wide.values<std::int64_t>().begin(), wide.values<std::int64_t>().end()};
}

Node node_of(const std::string& op_type, Names inputs, Names outputs, Attributes attributes) {
  return {.name = "the_" + op_type,
          .op_type = op_type,
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .attributes = std::move(attributes)};
}

std::shared_ptr<const Graph> graph_of(const Names& inputs, std::vector<Node> nodes, const Names& outputs) {
  Graph graph{.nodes = std::move(nodes)};
  for (const std::string& name : inputs) graph.inputs.push_back({name});
  for (const std::string& name : outputs) graph.outputs.push_back({name});
  return std::make_shared<const Graph>(std::move(graph));
}

Model model_of(std::int64_t opset) { return {.opsets = {{"", opset}}}; }

std::vector<Value> run_node(const Model& model, const Node& node, const std::map<std::string, Value>& values,
                            const Hooks& hooks) {
  const Lookup lookup = [&](const std::string& name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  };
  std::vector<Value> outputs;
  for (const std::optional<Value>& output : evaluate(model, node, lookup, hooks))
    outputs.push_back(output.value_or(Value()));
  return outputs;
}

std::vector<Value> run_all(const std::string& op_type, const Values& inputs, int output_count,
                           const Attributes& attributes, std::int64_t opset) {
  Node node = node_of(op_type, {}, {}, attributes);
  std::map<std::string, Value> values;
  for (const std::optional<Value>& input : inputs) {
    node.inputs.push_back(input ? "x" + std::to_string(node.inputs.size()) : "");
    if (input) values[node.inputs.back()] = *input;
  }
  for (int i = 0; i < output_count; ++i) node.outputs.push_back("y" + std::to_string(i));
  return run_node(model_of(opset), node, values);
}

Value run(const std::string& op_type, const Values& inputs, const Attributes& attributes, std::int64_t opset) {
  return run_all(op_type, inputs, 1, attributes, opset).front();
}

}  // namespace whydiff::exact
