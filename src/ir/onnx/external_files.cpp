#include "ir/onnx/external_files.h"

#include <set>

#include "ir/onnx/document.h"

namespace whydiff {
namespace {

struct Locations {
  void add(const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location" && tensor.data_location() == onnx::TensorProto::EXTERNAL)
        names.insert(entry.value());
    }
  }
  void add(const onnx::SparseTensorProto& tensor) {
    add(tensor.values());
    add(tensor.indices());
  }
  void add(const onnx::NodeProto& node) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      add(attribute.t());
      add(attribute.sparse_tensor());
      if (attribute.has_g()) add(attribute.g());
    }
  }
  void add(const onnx::GraphProto& graph) {
    add_each(graph.initializer());
    add_each(graph.sparse_initializer());
    add_each(graph.node());
  }
  template <typename List>
  void add_each(const List& list) {
    for (const auto& item : list) add(item);
  }

  std::set<std::string> names;
};

}  // namespace

Names external_files(const Model& model) {
  const auto* document = dynamic_cast<const OnnxDocument*>(model.document.get());
  if (document == nullptr) return {};
  Locations locations;
  locations.add(document->body);
  for (const onnx::FunctionProto& function : document->frame.functions()) locations.add_each(function.node());
  return {locations.names.begin(), locations.names.end()};
}

}  // namespace whydiff
