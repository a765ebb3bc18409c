#include "ir/onnx/seeding.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/onnx/draws.h"
#include "ir/onnx/tensor_proto.h"
#include "ir/onnx/writer.h"

namespace whydiff {
namespace {

// How far apart in the pool the draws of two nodes, two calls and two iterations begin. Primes, so that they seldom
// meet.
constexpr std::int64_t kStepsPerNode = 7919;
constexpr std::int64_t kStepsPerCall = 3571;
constexpr std::int64_t kStepsPerIteration = 1009;

constexpr const char* kStartParameter = "whydiff_start";

using Proto = onnx::NodeProto;

std::int64_t opset_in(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  const auto own = std::ranges::find_if(
      imports, [](const auto& entry) { return entry.domain().empty() || entry.domain() == "ai.onnx"; });
  return own == imports.end() ? 0 : own->version();
}

/// The random nodes of a document, and what must be known to replace them.
class Survey {
 public:
  Survey(const OnnxDocument& document, std::string path) : path_(std::move(path)) {
    visit(document.body, opset_in(document.frame.opset_import()));
    for (const auto& function : document.frame.functions()) {
      // Its parameters may have the names of the main graph's tensors.
      switched_off_.clear();
      visit(function.node(), opset_in(function.opset_import()));
    }
  }

  std::vector<const Proto*> random;
  /// Of each one's first input.
  std::vector<DType> float_types;

 private:
  void note_type(const std::string& name, std::int64_t type) {
    if (const std::optional<DType> known = dtype_from_onnx(type); known && is_float(*known)) types_[name] = *known;
  }

  void note_constant(const std::string& name, const onnx::TensorProto& stored) {
    note_type(name, stored.data_type());
    if (stored.data_type() != onnx::TensorProto::BOOL) return;
    const std::optional<Tensor> value = tensor_from(stored, {path_});
    if (value && value->size() == 1 && value->at(0) == 0) switched_off_.insert(name);
  }

  /// Nearly every operator gives floats in the type of its first float input. Those that don't name the type.
  void note_results(const Proto& node) {
    if (node.output_size() == 0) return;
    const auto data = std::ranges::find_if(node.input(), [&](const auto& name) { return types_.contains(name); });
    const std::string source = is_operator(node, "Where") ? input_of(node, 1) : data == node.input().end() ? "" : *data;
    for (const std::string& name : node.output()) {
      if (types_.contains(source)) types_.emplace(name, types_.at(source));
    }
    for (const auto& attribute : node.attribute()) {
      if (attribute.name() == "to" || attribute.name() == "dtype") note_type(node.output(0), attribute.i());
      if (attribute.name() == "value" && attribute.has_t()) note_constant(node.output(0), attribute.t());
    }
    if (is_operator(node, "Identity") && switched_off_.contains(input_of(node, 0)))
      switched_off_.insert(node.output(0));
  }

  void visit(const onnx::GraphProto& graph, std::int64_t opset) {
    for (const auto* values : {&graph.input(), &graph.value_info()}) {
      for (const auto& value : *values) note_type(value.name(), value.type().tensor_type().elem_type());
    }
    for (const auto& weight : graph.initializer()) note_constant(weight.name(), weight);
    visit(graph.node(), opset);
  }

  void visit(const NodeProtos& nodes, std::int64_t opset) {
    for (const Proto& node : nodes) {
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) visit(attribute.g(), opset);
      }
      note_results(node);
      if (!DrawingNodes::can_replace(node, opset) || switched_off_.contains(input_of(node, 2))) continue;
      random.push_back(&node);
      float_types.push_back(types_.contains(input_of(node, 0)) ? types_.at(node.input(0)) : DType::f32);
    }
  }

  std::string path_;
  std::map<std::string, DType> types_;
  /// The constants that are false.
  NameSet switched_off_;
};

class Seeding {
 public:
  Seeding(const Model& model, const std::vector<std::optional<std::int64_t>>& streams)
      : document_(editable_copy(model)) {
    const Survey survey(*document_, model.path);
    for (std::size_t i = 0; i < survey.random.size(); ++i) {
      if (const auto& stream = streams.at(i)) chosen_[survey.random[i]] = {*stream, survey.float_types[i]};
    }
    for (std::size_t known = SIZE_MAX; known != parameters_.size();) {
      known = parameters_.size();
      for (const auto& function : document_->frame.functions()) {
        if (draws(function.node())) parameters_.emplace(&function, function.input_size());
      }
    }
  }

  Model seed() {
    const std::int64_t opset = opset_in(document_->frame.opset_import());
    rewrite(*document_->body.mutable_node(), opset, "");
    declare(declaration_of(kPoolInput, pool_of_draws(0)), *document_->body.add_input());
    // A function sees nothing of its caller's, so it is given the pool and a place in it.
    for (auto& function : *document_->frame.mutable_functions()) {
      if (!parameters_.contains(&function)) continue;
      if (opset_in(function.opset_import()) == 0) function.add_opset_import()->set_version(opset);
      rewrite(*function.mutable_node(), opset_in(function.opset_import()), kStartParameter);
      function.add_input(kPoolInput);
      function.add_input(kStartParameter);
    }
    return edited_model(document_);
  }

 private:
  bool draws(const NodeProtos& nodes) const {
    return std::ranges::any_of(nodes, [&](const Proto& node) {
      return chosen_.contains(&node) || parameters_.contains(function_called(document_->frame, node)) ||
             std::ranges::any_of(node.attribute(), [&](const auto& attribute) { return draws(attribute.g().node()); });
    });
  }

  std::string next_prefix() { return fmt::format("{}/{}", kPoolInput, prefixes_++); }

  void append(const DrawingNodes& made, const Proto& origin, NodeProtos& nodes) {
    for (const Node& node : made.nodes) {
      *nodes.Add() = stored_node(node);
      document_->origins[node.name] = {name_of(origin), origin.op_type()};
    }
  }

  void rewrite_inside(const Proto& node, onnx::GraphProto& graph, std::int64_t opset, std::string start) {
    NodeProtos lead;
    if (is_operator(node, "Loop") && graph.input_size() > 0) {
      DrawingNodes made(next_prefix(), opset);
      start = made.moved(start, kStepsPerIteration, graph.input(0).name());
      append(made, node, lead);
    }
    rewrite(*graph.mutable_node(), opset, start, std::move(lead));
  }

  void rewrite(NodeProtos& nodes, std::int64_t opset, const std::string& start, NodeProtos result = {}) {
    for (Proto& node : nodes) {
      // Entries go at once, since a new node may get an old one's address.
      if (const auto choice = chosen_.extract(&node)) {
        DrawingNodes made(next_prefix(), opset, choice.mapped().second);
        made.replace(node, kPoolInput, made.moved(start, choice.mapped().first * kStepsPerNode));
        append(made, node, result);
        continue;
      }
      for (auto& attribute : *node.mutable_attribute()) {
        if (draws(attribute.g().node())) rewrite_inside(node, *attribute.mutable_g(), opset, start);
      }
      if (const auto called = parameters_.find(function_called(document_->frame, node)); called != parameters_.end()) {
        DrawingNodes made(next_prefix(), opset);
        while (node.input_size() < called->second) node.add_input("");
        node.add_input(kPoolInput);
        node.add_input(made.moved(start, ++calls_ * kStepsPerCall));
        append(made, node, result);
      }
      *result.Add() = std::move(node);
    }
    nodes.Swap(&result);
  }

  std::shared_ptr<OnnxDocument> document_;
  /// With their streams and types.
  std::map<const Proto*, std::pair<std::int64_t, DType>> chosen_;
  /// The functions that draw, with the number of their own inputs.
  std::map<const onnx::FunctionProto*, int> parameters_;
  std::int64_t prefixes_ = 0;
  std::int64_t calls_ = 0;
};

}  // namespace

std::vector<RandomNode> random_nodes_in(const Model& model) {
  std::vector<RandomNode> nodes;
  if (onnx_document(model) == nullptr) return nodes;
  const Survey survey(*onnx_document(model), model.path);
  for (const Proto* node : survey.random) nodes.push_back({name_of(*node), node->op_type(), node->output(0)});
  return nodes;
}

Model with_seeded_draws(const Model& model, const std::vector<std::optional<std::int64_t>>& streams) {
  return Seeding(model, streams).seed();
}

bool is_from_seeding(const Node& node) { return node.name.find(fmt::format("{}/", kPoolInput)) != std::string::npos; }

bool draws_blindly(const Node& node) { return node.domain.empty() && node.op_type.starts_with("Random"); }

}  // namespace whydiff
