#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/recording.h"
#include "ir/edges.h"
#include "runtime/interpreter.h"
#include "trace/spill.h"

namespace whydiff {

/// Changes to make to tensors, by name, as they are computed.
using Alterations = std::map<std::string, std::function<Tensor(const Tensor&)>>;

/// A model's run on exact, by which both sides are judged, and the means to rerun it with changes.
class Truth {
 public:
  enum class Pace : std::uint8_t { at_once, when_advanced };

  /// Where a tensor cannot be computed, for want of an operator or an input, its entry in `stand_ins` takes its place.
  Truth(const Model& model, const TensorMap& inputs, const Recording& stand_ins, Spill& spill, double timeout,
        Pace pace = Pace::at_once);

  /// Runs the next node. False if there is none, and then the members below are complete.
  bool advance();
  void finish();
  std::size_t nodes_done() const { return nodes_done_; }
  std::int64_t bytes_recorded() const { return bytes_recorded_; }

  /// The goals of a rerun with these changes. Nothing if a node that they reach cannot be evaluated.
  std::optional<TensorMap> simulate(const Alterations& alterations, const Names& goals);

  const Node& node(std::size_t position) const { return model.graph.nodes[position]; }
  /// The names of these nodes, without those that only prepare weights, unless there are no others.
  Names node_names(const NodeList& nodes) const;
  /// Gives the tensors of a recording, which must outlive it, with the types and shapes that they have in the model.
  exact::Lookup lookup_in(const Recording& recording) const;

  const Model& model;
  const Edges edges;
  const NameSet folded;
  Interpreter interpreter;
  Recording tensors;
  /// What is known of each tensor in `tensors`.
  struct Facts {
    DType type;
    Shape shape;
    double peak = 0;
  };
  std::map<std::string, Facts> facts;
  NameSet sequences;
  /// Why a node could not be evaluated.
  std::map<std::size_t, std::string> failures;
  /// The nodes that draw random numbers, and the tensors that depend on them.
  NodeList random_nodes;
  NameSet random_tensors;

 private:
  void record(const std::string& name, const exact::Value& value);
  bool draws(std::size_t position) const;

  Recording stand_ins_;
  Spill& spill_;
  double timeout_;
  double seconds_left_;
  /// What the remaining nodes read.
  std::map<std::string, exact::Value> live_;
  std::size_t nodes_done_ = 0;
  std::int64_t bytes_recorded_ = 0;
};

/// The model's inputs and every node's outputs, in execution order. A tensor's place here is its index.
/// The outputs of Constant nodes count as weights, and are left out unless the model gives them.
Names activations_of(const Graph& graph);

}  // namespace whydiff
