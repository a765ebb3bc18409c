#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace whydiff {

/// Positions in Graph::nodes.
using NodeList = std::vector<std::size_t>;
using NameSet = std::set<std::string>;
using NameTest = std::function<bool(const std::string&)>;

/// Who makes and who reads each tensor of a graph, which must outlive it.
class Edges {
 public:
  explicit Edges(const Graph& graph);

  std::optional<std::size_t> producer(const std::string& tensor) const;
  const NodeList& consumers(const std::string& tensor) const;
  /// The nodes that compute these tensors, in execution order, going back no further than the `known` ones.
  NodeList nodes_behind(const Names& tensors, const NameTest& known = {}) const;
  /// The outputs of these nodes, and every tensor computed from them.
  NameSet tensors_after(const NodeList& nodes) const;
  /// Whether the tensor is the same for every input to the model.
  bool is_constant(const std::string& tensor) const { return !varying_.contains(tensor); }
  bool is_output(const std::string& tensor) const { return outputs_.contains(tensor); }

 private:
  const Graph* graph_;
  std::unordered_map<std::string, std::size_t> producers_;
  std::unordered_map<std::string, NodeList> consumers_;
  NameSet varying_;
  NameSet outputs_;
};

Names names_of(const std::vector<ValueInfo>& values);
/// The outputs that the nodes have, leaving out absent optional ones.
Names outputs_of(const Graph& graph, const NodeList& nodes);
/// The outputs of every node, in execution order.
Names computed_tensors(const Graph& graph);

}  // namespace whydiff
