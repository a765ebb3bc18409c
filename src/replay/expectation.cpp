#include "replay/expectation.h"

#include <algorithm>
#include <cmath>

#include "exact/traits.h"
#include "ir/operators.h"

namespace whydiff {
namespace {

exact::Value evaluate_with(Truth& truth, const Scenario& scenario, const exact::Hooks& hooks) {
  std::optional<exact::Value> result;
  Walk walk{scenario.leaves, hooks};
  walk.substitutes = &scenario.substitutes;
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (truth.node(position).outputs[i] == scenario.tensor) result = outputs[i];
    }
  };
  truth.interpreter.run(scenario.nodes, walk);
  if (!result || result->sequence) throw exact::Unsupported("its result is not a tensor");
  return is_float(result->type) ? exact::Value(converted(result->tensor, DType::f64), result->type) : *result;
}

/// sqrt(a² + b²) that doesn't overflow, and is quicker than std::hypot where it needn't care.
double combined(double a, double b) {
  const double size = std::max(a, b);
  return size < 1e150 && (size > 1e-150 || size == 0) ? std::sqrt(a * a + b * b) : std::hypot(a, b);
}

}  // namespace

exact::Value evaluate(Truth& truth, const Scenario& scenario) { return evaluate_with(truth, scenario, scenario.hooks); }

Expectation::Expectation(Truth& truth, Scenario scenario) : truth_(&truth), scenario_(std::move(scenario)) {
  // Watching the run shows what happens inside subgraphs too, and which nodes handle floats at all.
  const exact::Hooks& base = scenario_.hooks;
  exact::Hooks watching = base;
  watching.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    if (&node == &last()) {
      inputs_.resize(std::max(inputs_.size(), position + 1));
      inputs_[position] = value.tensor;
    }
    const bool is_folded = &node != &last() && !node.outputs.empty() && truth.folded.contains(node.outputs[0]);
    if (is_float(value.type) && !is_folded) {
      has_arithmetic_ = has_arithmetic_ || !traits::is_exact(truth.model, node);
      has_steps_ = has_steps_ || (has_arithmetic_ && traits::has_steps(node));
    }
    return base.on_input ? base.on_input(node, position, value) : value;
  };
  watching.on_undefined = [&](const Node& node, const Tensor& places) {
    if (&node == &last()) undefined_ = places;
    passes_undefined_ = passes_undefined_ || &node != &last();
  };
  value_ = evaluate_with(truth, scenario_, watching);
  spread_.resize(value().size());
  if (has_arithmetic_) add_noisy_run();
}

const Node& Expectation::last() const {
  const auto substitute = scenario_.substitutes.find(scenario_.nodes.back());
  return substitute == scenario_.substitutes.end() ? truth_->node(scenario_.nodes.back()) : substitute->second;
}

double Expectation::terms() const { return traits::terms_summed(last(), inputs_, value().shape()); }

void Expectation::refine() {
  while (has_arithmetic_ && runs_ < thresholds::kCarefulRuns) add_noisy_run();
}

void Expectation::add_noisy_run() {
  // Ahead of a step, runs come in opposite pairs, so that each value is pushed both ways.
  const int run = runs_++;
  const double amplitude = has_steps_ ? thresholds::kStepAmplitude * (run % 2 == 0 ? 1 : -1) : 1;
  Noise noise(*truth_, last(), scenario_.arithmetic, has_steps_ ? run / 2 : run, amplitude);
  Tensor noisy;
  try {
    noisy = converted(evaluate_with(*truth_, scenario_, noise.hooks(scenario_.hooks)).tensor, DType::f64);
  } catch (const std::runtime_error&) {
    unstable_ = true;
    return;
  }
  if (noisy.shape() != value().shape()) {
    unstable_ = true;
    return;
  }
  const Tensor calm = converted(value(), DType::f64);
  const std::span<const double> before = calm.values<double>();
  const std::span<const double> after = noisy.values<double>();
  std::int64_t changed = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const double change = std::abs(after[i] - before[i]);
    if (!std::isfinite(change)) continue;
    changed += change > 0 ? 1 : 0;
    spread_[i] = has_steps_ ? std::max(spread_[i], change) : combined(spread_[i], change);
  }
  flips_ = std::max(flips_, changed);
}

std::vector<double> Expectation::budget() const {
  const Arithmetic& arithmetic = scenario_.arithmetic;
  if (!is_float(type())) {
    // An operator that is an integer kernel by itself rounds its scaled sum in its own way.
    const bool requantizes =
        traits::quantizes(last()) && (arithmetic.requantizes || !is_op(last(), {"QuantizeLinear"}));
    std::vector<double> budget = spread_;
    for (double& allowed : budget) allowed = std::max(allowed, requantizes ? 1.0 : 0.0);
    for (std::int64_t i = 0; i < undefined_.size(); ++i) {
      if (undefined_.at(i) != 0) budget[i] = HUGE_VAL;
    }
    return budget;
  }
  std::vector<double> budget = own_budget(*truth_, last(), inputs_, value_, arithmetic);
  if (runs_ == 0) return budget;
  // Where terms cancel, the partial sums are larger than the result, and the spread shows by how much.
  const double accumulation = arithmetic.accumulator_roundoff * std::sqrt(terms()) / arithmetic.roundoff_of(type());
  const double weight = std::max(1.0, accumulation) / (has_steps_ ? 1 : std::sqrt(runs_));
  for (std::size_t i = 0; i < budget.size(); ++i) budget[i] += weight * spread_[i];
  return budget;
}

}  // namespace whydiff
