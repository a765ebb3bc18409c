#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {
namespace {

constexpr Index kOnnxOpset = 21;

}  // namespace

std::vector<Value> onnx_outputs(const Call& call, const std::string& op_type, const Values& inputs,
                                Attributes attributes, std::size_t count) {
  // Places that the operator leaves undefined are reported under the layer's own outputs.
  Names outputs = call.node().outputs;
  outputs.resize(count, "unused");
  const Node node{call.node().name, op_type, "", Names(inputs.size()), outputs, {}, std::move(attributes)};
  const Values results = operator_for(node, kOnnxOpset).run(Call(node, inputs, kOnnxOpset, call.scope())).values;
  std::vector<Value> values;
  values.reserve(count);
  for (std::size_t i = 0; i < count; ++i) values.push_back(results.at(i).value());
  return values;
}

Value onnx_result(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes) {
  return onnx_outputs(call, op_type, inputs, std::move(attributes), 1)[0];
}

Attributes attributes_among(const Call& call, std::initializer_list<const char*> names) {
  Attributes attributes;
  for (const char* name : names) {
    if (call.has_attribute(name)) attributes[name] = call.node().attributes.at(name);
  }
  return attributes;
}

Value list_value(const Shape& numbers) {
  return Value(Tensor::from_integers(DType::i64, {std::ssize(numbers)}, numbers));
}

Value scalar_value(double number, DType type) {
  return Reals(Tensor::from_doubles(DType::f64, {}, std::vector{number})).as(type);
}

Value as_indices(const Call& call, const Value& value, const std::string& type_attribute) {
  return Value(converted(value.tensor, call.type_attribute(type_attribute, DType::i64)));
}

}  // namespace whydiff::exact::openvino
