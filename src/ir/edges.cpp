#include "ir/edges.h"

#include <algorithm>
#include <numeric>

#include "ir/operators.h"

namespace whydiff {

Edges::Edges(const Graph& graph) : graph_(&graph) {
  for (const ValueInfo& input : graph.inputs) varying_.insert(input.name);
  for (const ValueInfo& output : graph.outputs) outputs_.insert(output.name);
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    bool varies = draws_random_numbers(node);
    for (const std::string& name : node.reads()) {
      NodeList& readers = consumers_[name];
      if (readers.empty() || readers.back() != position) readers.push_back(position);
      varies = varies || varying_.contains(name);
    }
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      producers_[name] = position;
      if (varies) varying_.insert(name);
    }
  }
}

std::optional<std::size_t> Edges::producer(const std::string& tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? std::nullopt : std::optional(found->second);
}

const NodeList& Edges::consumers(const std::string& tensor) const {
  static const NodeList kNone;
  const auto found = consumers_.find(tensor);
  return found == consumers_.end() ? kNone : found->second;
}

NodeList Edges::nodes_behind(const Names& tensors, const NameTest& known) const {
  std::set<std::size_t> nodes;
  for (Names pending = tensors; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const auto node = producer(name);
    if (!node || (known && known(name)) || !nodes.insert(*node).second) continue;
    for (std::string& read : graph_->nodes[*node].reads()) pending.push_back(std::move(read));
  }
  return {nodes.begin(), nodes.end()};
}

NameSet Edges::tensors_after(const NodeList& nodes) const {
  NameSet reached;
  for (NodeList pending = nodes; !pending.empty();) {
    const Node& node = graph_->nodes[pending.back()];
    pending.pop_back();
    for (const std::string& name : node.outputs) {
      if (name.empty() || !reached.insert(name).second) continue;
      pending.insert(pending.end(), consumers(name).begin(), consumers(name).end());
    }
  }
  return reached;
}

Names names_of(const std::vector<ValueInfo>& values) {
  Names names;
  for (const ValueInfo& value : values) names.push_back(value.name);
  return names;
}

Names outputs_of(const Graph& graph, const NodeList& nodes) {
  Names names;
  for (const std::size_t node : nodes) {
    names.insert(names.end(), graph.nodes[node].outputs.begin(), graph.nodes[node].outputs.end());
  }
  std::erase(names, "");
  return names;
}

Names computed_tensors(const Graph& graph) {
  NodeList all(graph.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  return outputs_of(graph, all);
}

}  // namespace whydiff
