#pragma once

#include <onnx/onnx_pb.h>

#include "ir/edges.h"
#include "ir/excerpt.h"

namespace whydiff {

/// The first version in which initializers need not be inputs.
constexpr std::int64_t kLeastIrVersion = 4;

class OnnxDocument final : public ModelDocument {
 public:
  WrittenExcerpt write(const Graph& graph, const Excerpt& excerpt, const File& file) const override;

  /// The model without its graph, and the graph: apart, so that the first is cheap to copy.
  onnx::ModelProto frame;
  onnx::GraphProto body;
  /// The parts of the file's graph that give labels as strings (labels.h).
  onnx::GraphProto labels;
  /// For each of Graph::nodes, its position in `body`.
  NodeList stored_positions;

  /// Set if it is an edit of that model, and in no file.
  std::shared_ptr<const Model> source;
  bool is_flattened = false;
  /// Of the nodes that the edits made or moved, by their names here.
  std::map<std::string, Origin> origins;
};

/// Checks the document. External weights lie beside `path`.
Model model_from(const std::string& path, const std::shared_ptr<OnnxDocument>& document);
/// `owner` keeps the message alive.
Node node_from(const onnx::NodeProto& proto, const std::string& path, std::shared_ptr<const void> owner);
/// The positions of a graph's nodes, in an order that can be executed.
NodeList execution_order(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, const std::string& path);

void declare(const ValueInfo& info, onnx::ValueInfoProto& proto);
/// False for a kind that cannot be written, such as a graph.
bool store_attribute(const Attribute& value, onnx::AttributeProto& proto);
bool has_external_weights(const onnx::GraphProto& graph);
void save(const google::protobuf::MessageLite& message, const File& file);

}  // namespace whydiff
