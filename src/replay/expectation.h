#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/noise.h"

namespace whydiff {

/// One account of how a device came by a tensor.
struct Scenario {
  std::string tensor;
  /// The last one computes the tensor.
  NodeList nodes;
  /// What they start from.
  exact::Lookup leaves;
  Arithmetic arithmetic;
  exact::Hooks hooks;
  /// Nodes to run in place of the model's.
  std::map<std::size_t, Node> substitutes;
};

/// What a tensor should be under a scenario, and how far rounding may take each value from that.
class Expectation {
 public:
  /// Evaluates the scenario, and once more with noise. Throws what Interpreter::run does.
  Expectation(Truth& truth, Scenario scenario);

  /// Steadies the budget with further noisy runs.
  void refine();
  /// The budget of each value. For integers, it is how far any noisy run moved the value.
  std::vector<double> budget() const;

  const Scenario& scenario() const { return scenario_; }
  /// f64, unless the type is no float type.
  const Tensor& value() const { return value_.tensor; }
  DType type() const { return value_.type; }
  DType storage() const { return scenario_.arithmetic.storage_of(value_.type); }
  /// Whether rounding can flip a threshold or a tie on the way.
  bool has_steps() const { return has_steps_; }
  /// The most values of an integer result that one noisy run changed.
  std::int64_t flips() const { return flips_; }
  /// Whether a noisy run changed the shape or failed.
  bool unstable() const { return unstable_; }
  /// Whether a node before the last gave values that ONNX leaves undefined. The last one's get an infinite budget.
  bool passes_undefined() const { return passes_undefined_; }
  /// The terms summed by the last node.
  double terms() const;

 private:
  const Node& last() const;
  void add_noisy_run();

  Truth* truth_;
  Scenario scenario_;
  exact::Value value_;
  std::vector<Tensor> inputs_;
  /// Flags the undefined values of the result, if it has any.
  Tensor undefined_;
  bool passes_undefined_ = false;
  bool has_arithmetic_ = false;
  bool has_steps_ = false;
  int runs_ = 0;
  /// The root of the sum of the squared changes, or the largest change if there are steps.
  std::vector<double> spread_;
  std::int64_t flips_ = 0;
  bool unstable_ = false;
};

/// The scenario's tensor, with no noise.
exact::Value evaluate(Truth& truth, const Scenario& scenario);

}  // namespace whydiff
