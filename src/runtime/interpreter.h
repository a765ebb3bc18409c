#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "exact/evaluate.h"
#include "ir/edges.h"

namespace whydiff {

class WorkerSession;

/// How to walk through a list of nodes.
struct Walk {
  /// Gives the tensors that the nodes read and don't compute. Weights are found without it.
  exact::Lookup outside;
  exact::Hooks hooks;
  /// Sees each node's outputs, and may change them before any other node does.
  std::function<void(std::size_t node, exact::Values& outputs)> after;
  /// If set, a node that cannot be evaluated is reported here and has no outputs, instead of ending the walk.
  std::function<void(std::size_t node, const std::string& reason)> on_failure;
  /// Nodes to run in place of the model's, by position. They may read fewer tensors, but no others.
  const std::map<std::size_t, Node>* substitutes = nullptr;
};

/// Runs parts of a model on exact, with ONNX Runtime standing in for the operators that exact lacks.
class Interpreter {
 public:
  Interpreter(const Model& model, double timeout);
  ~Interpreter();

  /// Each value is dropped after its last use. Throws exact::Unsupported or Error, unless `on_failure` is set. Several
  /// threads may be in it at once.
  void run(const NodeList& nodes, const Walk& walk);

  /// Why ONNX Runtime had to stand in.
  struct Loan {
    std::string op_type;
    std::string reason;
    /// Whether exact has the operator and declined this use of it, mostly because no one answer is right.
    bool declined = false;
    /// Whether the reason may be that it draws random numbers this time.
    bool may_draw = false;
  };
  /// The nodes of the main graph that needed it so far. Not while another thread is in `run`.
  const std::map<std::size_t, Loan>& borrowed() const { return borrowed_; }
  std::optional<Loan> loan_for(std::size_t node) const;

 private:
  exact::Values borrow(const Node& node, const exact::Values& inputs, const Opsets& opsets, const std::string& lack);

  const Model* model_;
  double timeout_;
  mutable std::mutex borrowing_;
  std::unique_ptr<WorkerSession> stand_in_;
  std::map<std::size_t, Loan> borrowed_;
};

/// Gives the tensors of a map, which must outlive it.
exact::Lookup lookup_in(const TensorMap& tensors);

}  // namespace whydiff
