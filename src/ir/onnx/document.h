#pragma once

#include <onnx/onnx_pb.h>

#include "ir/edges.h"
#include "ir/excerpt.h"

namespace whydiff {

class OnnxDocument final : public ModelDocument {
 public:
  WrittenExcerpt write(const Graph& graph, const Excerpt& excerpt, const File& file) const override;

  /// The model without its graph, and the graph: apart, so that the first is cheap to copy.
  onnx::ModelProto frame;
  onnx::GraphProto body;
  /// For each of Graph::nodes, its position in `body`.
  NodeList stored_positions;
};

void declare(const ValueInfo& info, onnx::ValueInfoProto& proto);
/// False for a kind that cannot be written, such as a graph.
bool store_attribute(const Attribute& value, onnx::AttributeProto& proto);
void save(const google::protobuf::MessageLite& message, const File& file);

}  // namespace whydiff
