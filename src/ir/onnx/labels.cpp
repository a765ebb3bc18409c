#include "ir/onnx/labels.h"

#include <algorithm>

#include "ir/onnx/document.h"

namespace whydiff {
namespace {

bool has_strings(const onnx::NodeProto& node, const std::string& name) {
  return std::ranges::any_of(node.attribute(), [&](const onnx::AttributeProto& attribute) {
    return attribute.name() == name && attribute.strings_size() > 0;
  });
}

bool names_classes(const onnx::NodeProto& node) {
  return node.domain() == "ai.onnx.ml" && node.op_type().ends_with("Classifier") &&
         has_strings(node, "classlabels_strings");
}

/// Whether its one result is labels, which it takes from a table or from its first input.
bool only_gives_labels(const onnx::NodeProto& node, const NameSet& labels, const NameSet& tables) {
  if (node.input_size() == 0 || node.output_size() != 1) return false;
  const std::string& from = node.input(0);
  const std::string& op_type = node.op_type();
  if (node.domain() == "ai.onnx.ml") {
    return (op_type == "ArrayFeatureExtractor" && tables.contains(from)) ||
           (op_type == "LabelEncoder" && has_strings(node, "values_strings") && !has_strings(node, "keys_strings"));
  }
  const bool stays_text = op_type == "Cast" && std::ranges::any_of(node.attribute(), [](const auto& attribute) {
                            return attribute.name() == "to" && attribute.i() == onnx::TensorProto::STRING;
                          });
  constexpr std::string_view kMovers[] = {"Concat", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"};
  return labels.contains(from) && (stays_text || std::ranges::count(kMovers, op_type) > 0);
}

void add_reads(const onnx::NodeProto& node, NameSet& reads) {
  reads.insert(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    for (const auto& inner : attribute.g().node()) add_reads(inner, reads);
    for (const auto& output : attribute.g().output()) reads.insert(output.name());
  }
}

template <typename Message, typename Test>
void move_if(google::protobuf::RepeatedPtrField<Message>& from, google::protobuf::RepeatedPtrField<Message>& to,
             const Test& moves) {
  google::protobuf::RepeatedPtrField<Message> kept;
  for (Message& message : from) (moves(message) ? to : kept).Add()->Swap(&message);
  from.Swap(&kept);
}

}  // namespace

void set_labels_aside(OnnxDocument& document) {
  onnx::GraphProto& body = document.body;
  if (std::ranges::count(body.node(), "ai.onnx.ml", &onnx::NodeProto::domain) == 0) return;
  NameSet tables;
  for (const auto& weight : body.initializer()) {
    if (weight.data_type() == onnx::TensorProto::STRING) tables.insert(weight.name());
  }
  NameSet labels;
  NameSet read_by_others;
  for (const auto& node : body.node()) {
    const bool is_aside = only_gives_labels(node, labels, tables);
    if (is_aside || (names_classes(node) && node.output_size() > 0)) labels.insert(node.output(0));
    if (!is_aside) add_reads(node, read_by_others);
  }
  const auto is_label = [&](const onnx::ValueInfoProto& value) { return labels.contains(value.name()); };
  if (std::ranges::all_of(body.output(), is_label) ||
      std::ranges::any_of(labels, [&](const std::string& name) { return read_by_others.contains(name); })) {
    return;
  }
  onnx::GraphProto& aside = document.labels;
  move_if(*body.mutable_output(), *aside.mutable_output(), is_label);
  move_if(*body.mutable_node(), *aside.mutable_node(),
          [&](const onnx::NodeProto& node) { return only_gives_labels(node, labels, tables); });
  NameSet read_aside;
  for (const auto& node : aside.node()) add_reads(node, read_aside);
  for (const auto& values : {body.input(), body.output()}) {
    for (const auto& value : values) read_by_others.insert(value.name());
  }
  move_if(*body.mutable_initializer(), *aside.mutable_initializer(), [&](const onnx::TensorProto& weight) {
    return read_aside.contains(weight.name()) && !read_by_others.contains(weight.name());
  });
}

Names needed_tensors(const Model& model) {
  Names names = names_of(model.graph.outputs);
  if (const auto* document = dynamic_cast<const OnnxDocument*>(model.document.get())) {
    for (const auto& node : document->labels.node())
      names.insert(names.end(), node.input().begin(), node.input().end());
    for (const auto& output : document->labels.output()) names.push_back(output.name());
  }
  return names;
}

Names label_outputs(const Model& model) {
  Names names;
  if (const auto* document = dynamic_cast<const OnnxDocument*>(model.document.get())) {
    if (document->source) return label_outputs(*document->source);
    for (const auto& output : document->labels.output()) names.push_back(output.name());
  }
  return names;
}

}  // namespace whydiff
