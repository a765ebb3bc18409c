#pragma once

#include <optional>
#include <string>
#include <vector>

#include "metrics/extent.h"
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

/// The scenario's tensor in float64, with none of the device's rounding. Throws what Interpreter::run does.
exact::Value evaluate(Truth& truth, const Scenario& scenario);
/// The same with the roundings that are certain: those of weights, inputs and operands.
exact::Value simulate(Truth& truth, const Scenario& scenario);

/// What a tensor should be under a scenario, and how far the remaining roundings may take each value from that.
class Expectation {
 public:
  /// What the run showed of the step's nodes.
  struct Work {
    /// Those that round floats, apart from the preparing of weights.
    NodeList arithmetic;
    /// The most terms in any sum.
    double terms = 0;
    bool multiplies = false;
    bool approximates = false;
    /// Whether a row of the result shares one rounded statistic.
    bool normalizes = false;
    /// Whether rounding can flip a threshold or a tie on the way.
    bool has_steps = false;
    /// Those that quantize activations.
    int quantizers = 0;
    /// Whether a node before the last gave values that ONNX leaves undefined.
    bool passes_undefined = false;
  };

  /// An open point that a node met.
  struct Question {
    std::string node;
    std::string op_type;
    std::string topic;
    Names answers;
    std::size_t taken = 0;
  };

  /// What the specification leaves open in the step.
  struct Latitude {
    std::vector<Question> questions;
    /// Flags the values of the result that may be anything. Empty if there are none.
    std::vector<bool> undefined;
    /// Whether the result is integers that may be either neighbour of the true value.
    bool is_blended = false;
    /// Where such values arise.
    std::string node;
    std::string op_type;
  };

  enum class Noisy : std::uint8_t { at_once, when_asked };

  /// Simulates the scenario, and runs it once more with noise.
  Expectation(Truth& truth, Scenario scenario, Noisy noisy = Noisy::at_once);

  /// Until that run, the budget is only the last node's own, which is less than the whole.
  bool awaits_noise() const { return has_arithmetic_ && runs_ == 0; }
  /// Sparing the weights is far quicker, and gives less than the whole budget.
  void add_noisy_run(bool spares_weights = false);
  /// Steadies the budget with further noisy runs.
  void refine();
  /// Widens the budget by what errors that all point one way can do: those of a sum that takes one term at a time, of
  /// rounding toward zero, and of a second grid. False if there are none.
  bool allow_for_drift();
  void leave_undefined(const std::vector<bool>& places);
  /// The budget of each value. For integers, it is how far any noisy run moved the value.
  std::vector<double> budget() const;
  /// The last node's own, if nothing else is in the budget.
  std::optional<OwnBudget> plain_budget() const;
  /// How much the budget makes of a change that noise brings about.
  double weight_of_noise() const;

  /// How far each value moves in one more noisy run. Empty if that changes the shape or fails.
  std::vector<double> noisy_change(const Noise::Run& run) const;
  /// The RMS of that, as a share of the result's, if the last node's inputs are first cut down in this way. Nothing if
  /// it cannot take them.
  std::optional<double> noise_with_inputs(const std::function<Tensor(const Tensor&)>& cut) const;
  /// How far each moves if the results of these nodes are too large by these shares.
  std::vector<double> change_with_gains(const std::map<std::size_t, double>& gains) const;
  /// How far each moves if the last node reads this as one of its inputs.
  std::vector<double> change_with_input(std::size_t input, const Tensor& tensor) const;
  /// Of the runs that allow_for_drift made.
  const std::vector<std::vector<double>>& drifts() const { return drifts_; }

  const Latitude& latitude() const { return latitude_; }
  const Scenario& scenario() const { return scenario_; }
  const Node& last() const;
  const Work& work() const { return work_; }
  /// f64, unless the type is no float type.
  const Tensor& value() const { return value_.tensor; }
  const Extent& extent() const { return extent_; }
  /// The value after its own rounding, where that has a bias: a cut toward zero, or a grid that ends small values.
  Tensor biased_value() const;
  /// Those of the last node.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  /// What the step's first function of each element was given.
  const std::optional<Tensor>& argument() const { return argument_; }
  DType type() const { return value_.type; }
  DType storage() const { return scenario_.arithmetic.storage_of(value_.type); }
  /// The most values of an integer result that one noisy run changed.
  std::int64_t flips() const { return flips_; }
  /// Whether a noisy run changed the shape or failed.
  bool unstable() const { return unstable_; }

 private:
  std::vector<double> change_with(const exact::Hooks& hooks) const;
  bool ends_in_levels() const;
  std::vector<double> in_levels(double level) const;
  bool hides_grid() const;
  void watch_latitude(exact::Hooks& hooks);

  Truth* truth_;
  Scenario scenario_;
  Work work_;
  exact::Value value_;
  Extent extent_;
  OwnBudget own_;
  std::vector<Tensor> inputs_;
  std::optional<Tensor> argument_;
  Latitude latitude_;
  /// Flags the results that noise would tip, but rounding cannot.
  std::vector<bool> ties_;
  bool has_arithmetic_ = false;
  int runs_ = 0;
  /// The root of the sum of the squared changes, or the largest change if there are steps. Empty before a run.
  std::vector<double> spread_;
  std::vector<std::vector<double>> drifts_;
  std::int64_t flips_ = 0;
  bool unstable_ = false;
};

/// One noisy run settles a clear case; a doubtful one gets this many in all.
constexpr int kCarefulRuns = 8;

}  // namespace whydiff
