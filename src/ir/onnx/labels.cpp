#include "ir/onnx/labels.h"

#include <algorithm>

#include "ir/onnx/editing.h"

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
  constexpr std::string_view kMovers[] = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"};
  const auto is_label = [&](const std::string& name) { return labels.contains(name); };
  if (op_type == "Concat") return std::ranges::all_of(node.input(), is_label);
  return is_label(from) && (stays_text || std::ranges::count(kMovers, op_type) > 0);
}

void add_reads(const onnx::NodeProto& node, NameSet& reads) {
  reads.insert(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    for (const auto& inner : attribute.g().node()) add_reads(inner, reads);
    for (const auto& output : attribute.g().output()) reads.insert(output.name());
  }
}

using Strings = google::protobuf::RepeatedPtrField<std::string>;

/// A string that is listed twice has its first index.
google::protobuf::RepeatedField<std::int64_t> indexes_of(const Strings& strings) {
  std::map<std::string_view, std::int64_t> first;
  google::protobuf::RepeatedField<std::int64_t> indexes;
  for (const std::string& text : strings) indexes.Add(first.emplace(text, indexes.size()).first->second);
  return indexes;
}

void number_attributes(onnx::NodeProto& node) {
  google::protobuf::RepeatedPtrField<onnx::AttributeProto> numbered;
  const std::string classes = node.op_type().starts_with("Tree") ? "classlabels_int64s" : "classlabels_ints";
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.name() == "default_string" || attribute.name() == classes) continue;
    if (attribute.name() == "to") attribute.set_i(onnx::TensorProto::INT64);
    if (attribute.name() == "classlabels_strings" || attribute.name() == "values_strings") {
      attribute.set_name(attribute.name() == "values_strings" ? "values_int64s" : classes);
      attribute.set_type(onnx::AttributeProto::INTS);
      *attribute.mutable_ints() = indexes_of(attribute.strings());
      attribute.clear_strings();
    }
    numbered.Add()->Swap(&attribute);
  }
  node.mutable_attribute()->Swap(&numbered);
}

/// Declares these tensors with this type, wherever they have one.
void retype(onnx::GraphProto& graph, const NameSet& names, onnx::TensorProto::DataType type) {
  for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (auto& value : *values) {
      if (names.contains(value.name()) && value.type().has_tensor_type())
        value.mutable_type()->mutable_tensor_type()->set_elem_type(type);
    }
  }
}

/// The node as it is in the file, if it gives labels.
const onnx::NodeProto* original_of(const OnnxDocument& document, const onnx::NodeProto& node) {
  for (const auto& original : document.labels.node()) {
    if (node.output_size() > 0 && node.output(0) == original.output(0)) return &original;
  }
  return nullptr;
}

}  // namespace

void number_labels(OnnxDocument& document) {
  onnx::GraphProto& body = document.body;
  if (std::ranges::count(body.node(), "ai.onnx.ml", &onnx::NodeProto::domain) == 0) return;
  NameSet tables;
  for (const auto& weight : body.initializer()) {
    if (weight.data_type() == onnx::TensorProto::STRING) tables.insert(weight.name());
  }
  NameSet labels;
  NameSet numbered;
  NameSet read_by_others;
  std::vector<onnx::NodeProto*> givers;
  for (auto& node : *body.mutable_node()) {
    const bool only_gives = only_gives_labels(node, labels, tables);
    if (!only_gives) add_reads(node, read_by_others);
    if (only_gives && tables.contains(node.input(0))) numbered.insert(node.input(0));
    if (!only_gives && (!names_classes(node) || node.output_size() == 0 || node.output(0).empty())) continue;
    labels.insert(node.output(0));
    givers.push_back(&node);
  }
  numbered.insert(labels.begin(), labels.end());
  if (std::ranges::any_of(numbered, [&](const std::string& name) { return read_by_others.contains(name); })) return;

  for (onnx::NodeProto* node : givers) {
    *document.labels.add_node() = *node;
    number_attributes(*node);
  }
  for (auto& weight : *body.mutable_initializer()) {
    if (!numbered.contains(weight.name())) continue;
    *document.labels.add_initializer() = weight;
    weight.set_data_type(onnx::TensorProto::INT64);
    *weight.mutable_int64_data() = indexes_of(weight.string_data());
    weight.clear_string_data();
  }
  for (const auto& output : body.output()) {
    if (numbered.contains(output.name())) *document.labels.add_output() = output;
  }
  retype(body, numbered, onnx::TensorProto::INT64);
}

void restore_classifiers(const OnnxDocument& document, onnx::GraphProto& graph) {
  if (document.labels.node().empty()) return;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  for (onnx::NodeProto& numbered : *graph.mutable_node()) {
    onnx::NodeProto& node = *nodes.Add();
    node.Swap(&numbered);
    const onnx::NodeProto* original = original_of(document, node);
    if (original == nullptr || !names_classes(*original)) continue;
    *node.mutable_attribute() = original->attribute();
    node.set_output(0, original->output(0) + "/whydiff_strings");

    const Strings& classes = find_attribute(*original, "classlabels_strings")->strings();
    const auto indexes = indexes_of(classes);
    Node lookup{
        original->output(0) + "/whydiff_indexes", "CategoryMapper", "", {node.output(0)}, {original->output(0)}};
    lookup.attributes["cats_strings"] = Names(classes.begin(), classes.end());
    lookup.attributes["cats_int64s"] = Shape(indexes.begin(), indexes.end());
    lookup.attributes["default_int64"] = std::int64_t{-1};
    lookup.attributes["default_string"] = std::string();
    (*nodes.Add() = stored_node(lookup)).set_domain(original->domain());
  }
  graph.mutable_node()->Swap(&nodes);
}

void restore_labels(const OnnxDocument& document, onnx::GraphProto& graph) {
  NameSet restored;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (const onnx::NodeProto* original = original_of(document, node)) {
      *node.mutable_attribute() = original->attribute();
      restored.insert(node.output(0));
    }
  }
  for (const auto& table : document.labels.initializer()) {
    for (auto& weight : *graph.mutable_initializer()) {
      if (weight.name() == table.name()) weight = table;
    }
    restored.insert(table.name());
  }
  retype(graph, restored, onnx::TensorProto::STRING);
}

Names label_outputs(const Model& model) {
  Names names;
  if (const OnnxDocument* document = onnx_document(model)) {
    for (const auto& output : document->labels.output()) names.push_back(output.name());
  }
  return names;
}

}  // namespace whydiff
