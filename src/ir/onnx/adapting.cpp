#include "ir/onnx/adapting.h"

#include <algorithm>

#include "core/error.h"
#include "ir/onnx/editing.h"
#include "ir/onnx/tensor_proto.h"

namespace whydiff {
namespace {

constexpr std::int64_t kProbeOpset = 13;
constexpr int kProbeIrVersion = 7;
constexpr std::int64_t kProbeSide = 8;

/// A shape that contradicts the declaration is left for the runtime to refuse.
void bind(const Shape& extents, onnx::TypeProto::Tensor& type) {
  if (!type.has_shape()) {
    auto* dimensions = type.mutable_shape()->mutable_dim();
    while (dimensions->size() < std::ssize(extents)) dimensions->Add();
  }
  if (type.shape().dim_size() != std::ssize(extents)) return;
  for (int axis = 0; axis < type.shape().dim_size(); ++axis) {
    auto& dimension = *type.mutable_shape()->mutable_dim(axis);
    if (!dimension.has_dim_value() || dimension.dim_value() < 0) dimension.set_dim_value(extents[axis]);
  }
}

/// Whatever made those tensors stays, so the model keeps its inputs and outputs.
void read_as_constants(const TensorMap& tensors, onnx::GraphProto& graph) {
  NameSet stored;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) {
      const auto tensor = tensors.find(input);
      if (tensor == tensors.end()) continue;
      input += "/whydiff_bound";
      if (!stored.insert(input).second) continue;
      onnx::TensorProto& constant = *graph.add_initializer();
      store_tensor(tensor->second, constant);
      constant.set_name(input);
    }
  }
}

}  // namespace

bool is_unnamed(const Node& node) {
  const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return output != node.outputs.end() && node.name == node.op_type + ":" + *output;
}

bool write_adapted(const std::string& bytes, const InputShapes& shapes, const TensorMap& sizes, const File& file) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw Error("the model changed while it was in use. Run again.");
  onnx::GraphProto& graph = *model.mutable_graph();
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    const auto shape = shapes.find(input.name());
    if (shape == shapes.end() || !input.type().has_tensor_type()) continue;
    bind(shape->second, *input.mutable_type()->mutable_tensor_type());
  }
  // Before that version, every initializer had to be an input too.
  if (model.ir_version() >= kLeastIrVersion) read_as_constants(sizes, graph);
  NameSet taken;
  for (const onnx::NodeProto& node : graph.node()) taken.insert(node.name());
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (const std::string name = name_of(node); taken.insert(name).second) node.set_name(name);
  }
  save(model, file);
  return has_external_weights(graph);
}

Model shape_probe(bool is_open) {
  const auto document = std::make_shared<OnnxDocument>();
  document->frame.set_ir_version(kProbeIrVersion);
  document->frame.add_opset_import()->set_version(kProbeOpset);
  onnx::GraphProto& graph = document->body;
  graph.set_name("probe");
  const std::vector<Dimension> extents{{is_open ? -1 : kProbeSide}, {kProbeSide}};
  for (const char* name : {"a", "b"}) declare({name, DType::f32, extents}, *graph.add_input());
  for (const char* name : {"c", "d"}) declare({name, DType::u8, extents}, *graph.add_input());
  const auto add_weight = [&](const char* name, DType type, const Shape& shape) {
    onnx::TensorProto& stored = *graph.add_initializer();
    store_tensor(Tensor::from_doubles(type, shape, std::vector<double>(element_count(shape), 1)), stored);
    stored.set_name(name);
  };
  add_weight("weights", DType::f32, {kProbeSide, kProbeSide});
  add_weight("scale", DType::f32, {});
  add_weight("zero", DType::u8, {});
  const auto add_node = [&](const char* op_type, const Names& inputs, const char* output) {
    *graph.add_node() = stored_node({output, op_type, "", inputs, {output}});
  };
  add_node("Add", {"a", "b"}, "sum");
  add_node("MatMul", {"a", "weights"}, "product");
  add_node("DequantizeLinear", {"c", "scale", "zero"}, "left");
  add_node("DequantizeLinear", {"d", "scale", "zero"}, "right");
  add_node("Add", {"left", "right"}, "total");
  add_node("QuantizeLinear", {"total", "scale", "zero"}, "quantized");
  for (const char* name : {"sum", "product"}) declare({name, DType::f32, extents}, *graph.add_output());
  declare({"quantized", DType::u8, extents}, *graph.add_output());
  return model_from("a test of open shapes", document);
}

}  // namespace whydiff
