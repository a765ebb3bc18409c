#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/onnx/editing.h"

namespace whydiff {

/// One run of a subgraph or of a function's body. The default one is the main graph, whose names stay.
struct Frame {
  std::vector<Enclosure> scope;
  /// The flat graph's names for this one's tensors, with "" for an input that the caller left out.
  std::unordered_map<std::string, std::string> names;
  /// The frame whose tensors it can read too.
  const Frame* outer = nullptr;
  /// What the enclosing function was given, and its defaults.
  std::shared_ptr<const std::map<std::string, onnx::AttributeProto>> attributes;
  /// Go around a name of its own: the calls before it, and the iterations after it.
  std::string prefix;
  std::string suffix;

  std::string flat_name(const std::string& tensor) const;
  /// The frame of a subgraph of one of its nodes.
  Frame inside(const Enclosure& enclosure) const;
};

/// A main graph that grows node by node, with a name of its own for everything that comes from inside another node.
class FlatGraph {
 public:
  /// Starts with the model's inputs and weights.
  explicit FlatGraph(const Model& model);

  /// The node with the frame's attributes and the flat graph's names for all that it reads. Its outputs stay.
  onnx::NodeProto bound(const onnx::NodeProto& node, const Frame& frame);
  /// Adds such a node, and tells the frame its outputs' names.
  void add(onnx::NodeProto node, Frame& frame);
  /// Adds a node that does a part of `control`'s own work, and gives its result.
  std::string add_part(const onnx::NodeProto& control, const Frame& frame, Node part);
  /// Adds a node that does the rest of that work, and gives its results.
  Names add_rest(const onnx::NodeProto& control, const Frame& frame, onnx::NodeProto rest, std::size_t results);
  /// Makes a tensor the output of `control` that has this name in the frame.
  void add_result(const onnx::NodeProto& control, Frame& frame, const std::string& output, const std::string& tensor);
  std::string add_constant(const Tensor& tensor);
  /// A subgraph's weights, which every iteration shares.
  void add_weights(const onnx::GraphProto& graph, Frame& frame);
  /// What a subgraph declares of its tensors, once they have been added.
  void add_declarations(const onnx::GraphProto& graph, const Frame& frame);
  /// Adds those of a function's operator sets that the model lacks.
  void import(const Opsets& opsets);
  std::string unused_tensor_name(const std::string& wanted);

  /// Only exact can run it.
  const Model& so_far() const { return so_far_; }
  Model finish();

 private:
  void bind(onnx::NodeProto& node, const Frame& frame);
  void bind(onnx::GraphProto& graph, const Frame& outer);
  void append(onnx::NodeProto node);
  void name_after(const onnx::NodeProto& original, const Frame& frame, onnx::NodeProto& node);

  std::shared_ptr<OnnxDocument> document_;
  Model so_far_;
  /// Each with how often it has been wanted again.
  std::unordered_map<std::string, int> tensor_names_;
  std::unordered_map<std::string, int> node_names_;
  std::unordered_map<const void*, std::string> weights_;
  /// The results of nodes from inside others, which may yet take an outer tensor's name.
  std::unordered_set<std::string> inner_results_;
  /// Those that will, in place of the Identity that gives that tensor until then.
  std::unordered_map<std::string, std::string> outer_names_;
};

}  // namespace whydiff
