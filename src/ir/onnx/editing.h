#pragma once

#include "ir/onnx/document.h"

// What the edits of whole models share.

namespace whydiff {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Null unless it is an ONNX model that a runtime can load.
const OnnxDocument* onnx_document(const Model& model);

/// A copy of the model's document, to which initializers may be added.
std::shared_ptr<OnnxDocument> editable_copy(const Model& model);
/// The model that such a copy has become.
Model edited_model(const std::shared_ptr<OnnxDocument>& document);

/// As Node::name.
std::string name_of(const onnx::NodeProto& node);
/// Whether it is this operator of ONNX's own.
bool is_operator(const onnx::NodeProto& node, std::string_view op_type);
/// Null if the node has none of that name.
const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name);
/// "" for an input that is left out.
std::string input_of(const onnx::NodeProto& node, int position);
/// The function that the node calls, unless there is none or it is overloaded.
const onnx::FunctionProto* function_called(const onnx::ModelProto& frame, const onnx::NodeProto& node);

/// For a node without subgraphs.
onnx::NodeProto stored_node(const Node& node);
Tensor integer_list(const Shape& values);
Tensor integer_scalar(std::int64_t value);

}  // namespace whydiff
