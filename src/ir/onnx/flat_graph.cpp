#include "ir/onnx/flat_graph.h"

#include <fmt/core.h>

#include "ir/onnx/nodes.h"
#include "ir/onnx/tensor_proto.h"
#include "ir/revision.h"

namespace whydiff {
namespace {

std::string claim(const std::string& wanted, std::unordered_map<std::string, int>& taken) {
  if (taken.emplace(wanted, 0).second) return wanted;
  return claim(fmt::format("{}#{}", wanted, ++taken[wanted] + 1), taken);
}

/// No subgraph defines a name that is renamed here, since each has names of its own.
void rename(const std::unordered_map<std::string, std::string>& names, onnx::GraphProto& graph) {
  const auto change = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  for (auto& output : *graph.mutable_output()) change(*output.mutable_name());
  for (auto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) change(name);
    for (std::string& name : *node.mutable_output()) change(name);
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) rename(names, *attribute.mutable_g());
    }
  }
}

}  // namespace

std::string Frame::flat_name(const std::string& tensor) const {
  if (const auto found = names.find(tensor); found != names.end()) return found->second;
  return outer != nullptr ? outer->flat_name(tensor) : tensor;
}

Frame Frame::inside(const Enclosure& enclosure) const {
  Frame inner{scope, {}, this, attributes, prefix, suffix};
  inner.scope.push_back(enclosure);
  if (enclosure.iteration) inner.suffix += fmt::format("@{}", *enclosure.iteration);
  return inner;
}

FlatGraph::FlatGraph(const Model& model) : document_(editable_copy(model)), so_far_(with_graph(model, model.graph)) {
  onnx::GraphProto& body = document_->body;
  for (const auto& input : body.input()) tensor_names_.emplace(input.name(), 0);
  for (const auto& weight : body.initializer()) tensor_names_.emplace(weight.name(), 0);
  for (const auto& weight : body.sparse_initializer()) tensor_names_.emplace(weight.values().name(), 0);
  for (const Node& node : model.graph.nodes) {
    for (const std::string& name : node.outputs) tensor_names_.emplace(name, 0);
    node_names_.emplace(node.name, 0);
  }
  body.clear_node();
  so_far_.graph.nodes.clear();
  document_->is_flattened = true;
}

std::string FlatGraph::unused_tensor_name(const std::string& wanted) { return claim(wanted, tensor_names_); }

void FlatGraph::bind(onnx::NodeProto& node, const Frame& frame) {
  for (std::string& name : *node.mutable_input()) name = frame.flat_name(name);
  auto& attributes = *node.mutable_attribute();
  for (int i = attributes.size(); i-- > 0;) {
    onnx::AttributeProto& attribute = attributes[i];
    if (attribute.has_g()) bind(*attribute.mutable_g(), frame);
    if (attribute.ref_attr_name().empty() || !frame.attributes) continue;
    const auto given = frame.attributes->find(attribute.ref_attr_name());
    if (given == frame.attributes->end()) {
      attributes.DeleteSubrange(i, 1);
      continue;
    }
    const std::string name = attribute.name();
    attribute = given->second;
    attribute.set_name(name);
  }
}

void FlatGraph::bind(onnx::GraphProto& graph, const Frame& outer) {
  // A name must not be both a subgraph's and that of a tensor which has moved out of another.
  Frame frame{.outer = &outer, .attributes = outer.attributes};
  const auto define = [&](std::string& name) {
    if (name.empty()) return;
    if (!frame.names.contains(name)) frame.names[name] = unused_tensor_name(name);
    name = frame.names.at(name);
  };
  for (auto& input : *graph.mutable_input()) define(*input.mutable_name());
  for (auto& weight : *graph.mutable_initializer()) define(*weight.mutable_name());
  for (auto& weight : *graph.mutable_sparse_initializer()) define(*weight.mutable_values()->mutable_name());
  for (auto& node : *graph.mutable_node()) {
    node.set_name(name_of(node));
    for (std::string& name : *node.mutable_output()) define(name);
  }
  for (auto& node : *graph.mutable_node()) bind(node, frame);
  for (auto& output : *graph.mutable_output()) output.set_name(frame.flat_name(output.name()));
  for (auto& value : *graph.mutable_value_info()) value.set_name(frame.flat_name(value.name()));
}

onnx::NodeProto FlatGraph::bound(const onnx::NodeProto& node, const Frame& frame) {
  onnx::NodeProto copy = node;
  bind(copy, frame);
  return copy;
}

void FlatGraph::name_after(const onnx::NodeProto& original, const Frame& frame, onnx::NodeProto& node) {
  const std::string own = name_of(original);
  // A node that an earlier edit made stands for the one that it replaced.
  const auto& earlier = onnx_document(*document_->source)->origins;
  Origin origin = earlier.contains(own) ? earlier.at(own) : Origin{own, original.op_type()};
  origin.scope = frame.scope;
  node.set_name(claim(frame.prefix + own + frame.suffix, node_names_));
  document_->origins[node.name()] = std::move(origin);
}

void FlatGraph::append(onnx::NodeProto node) {
  const onnx::NodeProto& stored = *document_->body.add_node() = std::move(node);
  Node& added = so_far_.graph.nodes.emplace_back(node_from(stored, so_far_.path, document_));
  if (document_->origins.contains(added.name)) added.origin = document_->origins.at(added.name);
}

void FlatGraph::add(onnx::NodeProto node, Frame& frame) {
  if (!frame.scope.empty()) {
    name_after(node, frame, node);
    for (std::string& name : *node.mutable_output()) {
      if (name.empty()) continue;
      const std::string flat = unused_tensor_name(frame.prefix + name + frame.suffix);
      name = frame.names[name] = flat;
      inner_results_.insert(flat);
    }
  }
  append(std::move(node));
}

std::string FlatGraph::add_part(const onnx::NodeProto& control, const Frame& frame, Node part) {
  const std::string result = unused_tensor_name(frame.prefix + name_of(control) + frame.suffix + "/" + part.name);
  part.outputs = {result};
  onnx::NodeProto node = stored_node(part);
  name_after(control, frame, node);
  append(std::move(node));
  inner_results_.insert(result);
  return result;
}

Names FlatGraph::add_rest(const onnx::NodeProto& control, const Frame& frame, onnx::NodeProto rest,
                          std::size_t results) {
  name_after(control, frame, rest);
  Names outputs;
  for (std::size_t i = 0; i < results; ++i)
    outputs.push_back(
        unused_tensor_name(fmt::format("{}{}{}/rest{}", frame.prefix, name_of(control), frame.suffix, i)));
  rest.mutable_output()->Assign(outputs.begin(), outputs.end());
  append(std::move(rest));
  inner_results_.insert(outputs.begin(), outputs.end());
  return outputs;
}

void FlatGraph::add_result(const onnx::NodeProto& control, Frame& frame, const std::string& output,
                           const std::string& tensor) {
  if (output.empty()) return;
  if (!frame.scope.empty()) {
    frame.names[output] = tensor;
    return;
  }
  onnx::NodeProto node = stored_node(identity_node("", tensor, output));
  name_after(control, frame, node);
  append(std::move(node));
  if (inner_results_.erase(tensor) > 0) outer_names_[tensor] = output;
}

std::string FlatGraph::add_constant(const Tensor& tensor) {
  onnx::TensorProto& stored = *document_->body.add_initializer();
  stored.set_name(unused_tensor_name("whydiff/constant"));
  store_tensor(tensor, stored);
  so_far_.graph.initializers[stored.name()] = tensor;
  return stored.name();
}

void FlatGraph::add_weights(const onnx::GraphProto& graph, Frame& frame) {
  const auto add = [&](const auto& weight, const std::string& name, const auto& make_copy) {
    std::string& flat = weights_[&weight];
    if (flat.empty()) {
      flat = unused_tensor_name(frame.prefix + name);
      if (auto tensor = tensor_from(make_copy(flat), {so_far_.path, document_}))
        so_far_.graph.initializers[flat] = *tensor;
    }
    frame.names.emplace(name, flat);
  };
  for (const auto& weight : graph.initializer()) {
    add(
        weight, weight.name(), [&](const std::string& name) -> const auto& {
          auto& copy = *document_->body.add_initializer() = weight;
          copy.set_name(name);
          return copy;
        });
  }
  for (const auto& weight : graph.sparse_initializer()) {
    add(
        weight, weight.values().name(), [&](const std::string& name) -> const auto& {
          auto& copy = *document_->body.add_sparse_initializer() = weight;
          copy.mutable_values()->set_name(name);
          return copy;
        });
  }
}

void FlatGraph::add_declarations(const onnx::GraphProto& graph, const Frame& frame) {
  for (const auto& value : graph.value_info()) {
    if (!frame.names.contains(value.name())) continue;
    const std::string& flat = frame.names.at(value.name());
    if (inner_results_.contains(flat)) (*document_->body.add_value_info() = value).set_name(flat);
  }
}

void FlatGraph::import(const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    if (!so_far_.opsets.emplace(domain, version).second) continue;
    auto& entry = *document_->frame.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  }
}

Model FlatGraph::finish() {
  NodeProtos nodes;
  nodes.Swap(document_->body.mutable_node());
  for (onnx::NodeProto& node : nodes) {
    const auto outer = is_operator(node, "Identity") ? outer_names_.find(input_of(node, 0)) : outer_names_.end();
    const bool is_spare = outer != outer_names_.end() && node.output_size() == 1 && outer->second == node.output(0);
    if (!is_spare) *document_->body.add_node() = std::move(node);
  }
  rename(outer_names_, document_->body);
  return edited_model(document_);
}

}  // namespace whydiff
