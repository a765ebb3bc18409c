#include "ir/onnx/editing.h"

#include <algorithm>

#include "ir/onnx/edited.h"

namespace whydiff {

const OnnxDocument* onnx_document(const Model& model) {
  return dynamic_cast<const OnnxDocument*>(model.document.get());
}

const Model& as_filed(const Model& model) {
  const Model* filed = &model;
  while (onnx_document(*filed) != nullptr && onnx_document(*filed)->source) filed = onnx_document(*filed)->source.get();
  return *filed;
}

const Model* edited_whole(const Model& model) {
  const OnnxDocument* document = onnx_document(model);
  if (document == nullptr) return nullptr;
  if (!document->source) return document->labels.output().empty() ? nullptr : &model;
  return document->is_flattened ? edited_whole(*document->source) : &model;
}

std::shared_ptr<OnnxDocument> editable_copy(const Model& model) {
  const OnnxDocument& original = *onnx_document(model);
  auto copy = std::make_shared<OnnxDocument>();
  copy->frame = original.frame;
  copy->body = original.body;
  copy->labels = original.labels;
  copy->origins = original.origins;
  copy->source = std::make_shared<const Model>(model);
  if (copy->frame.ir_version() >= kLeastIrVersion) return copy;
  // Weights were listed as inputs then, and were constants all the same.
  copy->frame.set_ir_version(kLeastIrVersion);
  copy->body.clear_input();
  const Names fed = names_of(model.graph.inputs);
  for (const auto& input : original.body.input()) {
    if (std::ranges::count(fed, input.name()) > 0) *copy->body.add_input() = input;
  }
  return copy;
}

Model edited_model(const std::shared_ptr<OnnxDocument>& document) {
  Model model = model_from(document->source->path, document);
  for (Node& node : model.graph.nodes) {
    if (const auto origin = document->origins.find(node.name); origin != document->origins.end())
      node.origin = origin->second;
  }
  return model;
}

std::string name_of(const onnx::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  const auto output = std::ranges::find_if_not(node.output(), &std::string::empty);
  return node.op_type() + ":" + (output == node.output().end() ? "" : *output);
}

bool is_operator(const onnx::NodeProto& node, std::string_view op_type) {
  return node.op_type() == op_type && (node.domain().empty() || node.domain() == "ai.onnx");
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

std::string input_of(const onnx::NodeProto& node, int position) {
  return position < node.input_size() ? node.input(position) : "";
}

const onnx::FunctionProto* function_called(const onnx::ModelProto& frame, const onnx::NodeProto& node) {
  const auto is_called = [&](const onnx::FunctionProto& function) {
    return function.name() == node.op_type() && function.domain() == node.domain();
  };
  return std::ranges::count_if(frame.functions(), is_called) == 1 ? &*std::ranges::find_if(frame.functions(), is_called)
                                                                  : nullptr;
}

onnx::NodeProto stored_node(const Node& node) {
  onnx::NodeProto stored;
  stored.set_name(node.name);
  stored.set_op_type(node.op_type);
  stored.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  stored.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *stored.add_attribute();
    attribute.set_name(name);
    store_attribute(value, attribute);
  }
  return stored;
}

Tensor integer_list(const Shape& values) { return Tensor::from_integers(DType::i64, {std::ssize(values)}, values); }

Tensor integer_scalar(std::int64_t value) { return integer_list({value}).reshaped({}); }

}  // namespace whydiff
