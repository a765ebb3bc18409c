#pragma once

#include <cstdint>
#include <vector>

#include "exact/evaluate.h"

namespace whydiff::exact {

/// Where a node runs: the main graph, a subgraph or a function's body.
class Scope {
 public:
  /// The main graph. `graph_runs` counts the subgraphs and functions that run inside it.
  Scope(const Model& model, const Lookup& lookup, const Hooks& hooks, std::int64_t& graph_runs)
      : model_(model), hooks_(hooks), graph_runs_(graph_runs), lookup_(&lookup), opsets_(&model.opsets) {}

  const Hooks& hooks() const { return hooks_; }
  std::optional<Value> find(const std::string& name) const { return (*lookup_)(name); }
  /// Null except in the main graph.
  const Node* producer(const std::string& name) const;
  /// Gives one entry for each of node.outputs.
  Values run(const Node& node) const;
  /// Runs a subgraph, which sees this scope's values.
  std::vector<Value> run(const Graph& graph, const std::vector<Value>& inputs) const;

 private:
  /// What a function's body knows of the node that called it.
  struct Caller {
    const Node& node;
    const Function& function;
    /// The function's inputs that were not given.
    Names omitted;
  };

  Node bound_to_caller(Node node) const;
  Values run_bound(const Node& node) const;
  Values compute(const Node& node, const Values& inputs) const;
  Values call(const Function& function, const Node& node, const Values& inputs) const;
  std::vector<Value> run_nested(const Graph& graph, const Values& inputs, const Lookup* enclosing) const;

  const Model& model_;
  const Hooks& hooks_;
  std::int64_t& graph_runs_;
  const Lookup* lookup_;
  const Opsets* opsets_;
  const Caller* caller_ = nullptr;
  int depth_ = 0;
};

}  // namespace whydiff::exact
