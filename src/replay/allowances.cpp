#include "replay/allowances.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <iterator>
#include <utility>

#include "ir/operators.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using Rounding = std::function<double(double)>;

/// Rounding errors that add up along a sum stay well under the budget that allows for them.
constexpr double kNarrowSumScore = 1.5;
constexpr std::size_t kEightBitLevels = 256;
/// How many operators before its last one a fusion is taken to reach. GELU needs four.
constexpr int kDeepestFusion = 4;

struct Attempt {
  const Replayer& replayer;
  const Expectation& plain;
  const Tensor got;
  Check& check;

  /// The budget of plain arithmetic serves, unless the scenario changes the scale of the result.
  bool fits(const Scenario& scenario, const std::string& reason) const {
    try {
      Expectation expectation(replayer.truth(), scenario);
      Assessment assessment = assess(plain, expectation.value(), got);
      if (!assessment.acceptable()) assessment = assess(expectation, expectation.value(), got);
      if (!assessment.acceptable()) return false;
      check.score = assessment.score;
      check.reason = reason;
      return true;
    } catch (const std::runtime_error&) {
      return false;
    }
  }
};

exact::Value mapped(const exact::Value& value, const Rounding& round) {
  if (value.sequence || !is_float(value.type)) return value;
  Tensor result = rounded_to(value.tensor, DType::f64);
  for (double& element : result.writable<double>()) element = round(element);
  return {result, value.type};
}

void note_range_events(const std::string& name, const Tensor& tensor, DType storage, std::vector<RangeEvent>& events) {
  const FloatFormat& format = format_of(storage);
  const Tensor wide = converted(tensor, DType::f64);
  const auto note = [&](Cause cause, const auto& lost) {
    if (std::ranges::any_of(wide.values<double>(), lost)) events.push_back({cause, name, storage});
  };
  note(Cause::overflow, [&](double value) { return std::isfinite(value) && std::isinf(round_to(storage, value)); });
  note(Cause::underflow, [&](double value) { return value != 0 && std::abs(value) < format.smallest_normal; });
}

/// Weights and unrecorded tensors are stored in the device's type too, where they may overflow or vanish.
bool stores_everything(const Attempt& attempt, bool flushes) {
  const Truth& truth = attempt.replayer.truth();
  Scenario scenario = attempt.plain.scenario();
  const Node& last = truth.node(scenario.nodes.back());
  const Arithmetic arithmetic = scenario.arithmetic;
  std::vector<RangeEvent> events;
  const auto store = [&](const std::string& name, const exact::Value& value) {
    if (value.sequence || !is_float(value.type) || truth.folded.contains(name)) return value;
    const DType storage = arithmetic.storage_of(value.type);
    const double least = flushes ? format_of(storage).smallest_normal : 0;
    if (std::ranges::count(events, name, &RangeEvent::tensor) == 0)
      note_range_events(name, value.tensor, storage, events);
    return mapped(value, [&](double element) { return std::abs(element) < least ? 0 : round_to(storage, element); });
  };
  scenario.hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    return is_setting(node, position) ? value : store(node.inputs[position], value);
  };
  scenario.hooks.on_output = [&](const Node& node, std::size_t position, const exact::Value& value) {
    return &node == &last ? value : store(node.outputs[position], value);
  };
  if (!attempt.fits(scenario, flushes ? "flushes subnormal numbers to zero" : "")) return false;
  attempt.check.events.insert(attempt.check.events.begin(), events.begin(), events.end());
  return true;
}

/// TF32 has f32's range and f16's digits.
double to_tf32(double value) { return round_to_digits(DType::f16, value); }

double truncated_to_tf32(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, 11)), exponent - 11);
}

/// Matrix units read narrower operands than the results they give, and converters compress weights.
bool reads_narrow_operands(const Attempt& attempt) {
  const Truth& truth = attempt.replayer.truth();
  const auto try_rounding = [&](const Rounding& round, bool only_weights, bool only_factors,
                                const std::string& reason) {
    Scenario scenario = attempt.plain.scenario();
    scenario.hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
      const bool multiplies = is_op(node, {"MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum"}) && position < 2;
      const bool is_weight = truth.edges.is_constant(node.inputs[position]) && !is_setting(node, position);
      return (is_weight || !only_weights) && (multiplies || !only_factors) ? mapped(value, round) : value;
    };
    return attempt.fits(scenario, reason);
  };
  const Rounding to_f16 = [](double value) { return round_to(DType::f16, value); };
  const Rounding to_bf16 = [](double value) { return round_to(DType::bf16, value); };
  return try_rounding(to_f16, true, false, "keeps weights in f16") ||
         try_rounding(to_f16, true, true, "keeps weights in f16") ||
         try_rounding(to_tf32, false, true, "multiplies in TF32 or f16") ||
         try_rounding(truncated_to_tf32, false, true, "multiplies in TF32 or f16") ||
         try_rounding(to_bf16, false, true, "multiplies in bf16");
}

/// As much of the recording as a fusion can reach. A copy of all of it for each operator would take quadratic time.
Recording recorded_before(const Attempt& attempt) {
  const Replayer& replayer = attempt.replayer;
  Recording near;
  Names frontier = replayer.leaves_of(attempt.plain.scenario().nodes);
  for (int depth = 0; depth <= kDeepestFusion; ++depth) {
    for (const std::string& name : std::exchange(frontier, {})) {
      if (!near.emplace(name, replayer.recording().at(name)).second || depth == kDeepestFusion) continue;
      std::ranges::copy(replayer.leaves_of(replayer.scenario(name).nodes), std::back_inserter(frontier));
    }
  }
  return near;
}

/// Inside a fusion, an operator reads a wider value than the one that was recorded.
bool reads_wider_inputs(const Attempt& attempt) {
  Truth& truth = attempt.replayer.truth();
  const std::string reason = "passes on more precision than its tensors show";
  const Names leaves = attempt.replayer.leaves_of(attempt.plain.scenario().nodes);
  Recording earlier = recorded_before(attempt);
  Recording wider = earlier;
  Scenario scenario = attempt.plain.scenario();
  scenario.leaves = truth.lookup_in(wider);
  Names frontier = leaves;
  for (int depth = 1; depth <= kDeepestFusion; ++depth) {
    std::erase_if(frontier, [&](const std::string& name) {
      return !truth.edges.producer(name) || !truth.facts.contains(name) || !is_float(truth.facts.at(name).type);
    });
    if (frontier.empty()) break;
    for (const std::string& name : frontier) earlier.erase(name);
    const Replayer further = attempt.replayer.with(earlier);
    frontier.clear();
    for (const std::string& leaf : leaves) {
      if (earlier.contains(leaf)) continue;
      const Scenario behind = further.scenario(leaf);
      try {
        wider[leaf] = entry_of(leaf, evaluate(truth, behind).tensor);
      } catch (const std::runtime_error&) {
        continue;
      }
      for (const std::string& name : further.leaves_of(behind.nodes)) frontier.push_back(name);
    }
    if (attempt.fits(scenario, reason)) return true;
  }
  scenario.leaves = truth.lookup_in(truth.tensors);
  return attempt.fits(scenario, reason);
}

/// Replays the operator from what is left of the recording, against the budget of that whole group.
bool fits_from(const Attempt& attempt, const Recording& earlier, const std::string& reason) {
  const Replayer further = attempt.replayer.with(earlier);
  Scenario scenario = further.scenario(attempt.check.tensor);
  scenario.arithmetic = attempt.plain.scenario().arithmetic;
  return attempt.fits(scenario, reason);
}

/// Replays the operator together with those of these kinds that it reads.
bool folds(const Attempt& attempt, std::initializer_list<std::string_view> kinds, const std::string& reason) {
  Truth& truth = attempt.replayer.truth();
  Recording earlier = recorded_before(attempt);
  const std::size_t size = earlier.size();
  for (const std::string& leaf : attempt.replayer.leaves_of(attempt.plain.scenario().nodes)) {
    const auto maker = truth.edges.producer(leaf);
    if (maker && is_op(truth.node(*maker), kinds)) earlier.erase(leaf);
  }
  return earlier.size() < size && fits_from(attempt, earlier, reason);
}

bool is_part_of_an_activation(const Node& node) {
  return is_op(node, {"Add", "Sub", "Mul", "Div", "Neg", "Pow", "Sqrt", "Reciprocal", "Clip", "Relu", "Min", "Max"}) ||
         is_op(node, {"Exp", "Log", "Erf", "Tanh", "Sigmoid", "Softplus", "HardSigmoid"});
}

/// A fused activation has its own formula or polynomial. Where its terms cancel, it strays from the exposed ones.
bool fuses_an_activation(const Attempt& attempt) {
  const Truth& truth = attempt.replayer.truth();
  if (!is_part_of_an_activation(truth.node(attempt.check.nodes.back()))) return false;
  Recording earlier = recorded_before(attempt);
  Names frontier = attempt.replayer.leaves_of(attempt.check.nodes);
  // The deepest comes first, as it holds the whole formula. The others serve if a fault lies within its reach.
  std::deque<Recording> starts;
  for (int depth = 0; depth < kDeepestFusion; ++depth) {
    const std::size_t size = earlier.size();
    for (const std::string& name : std::exchange(frontier, {})) {
      const auto maker = truth.edges.producer(name);
      if (!maker || !is_part_of_an_activation(truth.node(*maker))) continue;
      earlier.erase(name);
      std::ranges::copy(truth.node(*maker).reads(), std::back_inserter(frontier));
    }
    if (earlier.size() < size) starts.push_front(earlier);
  }
  return std::ranges::any_of(starts, [&](const Recording& start) {
    return fits_from(attempt, start, "fuses activations into other formulas");
  });
}

/// Runtimes move a DequantizeLinear past the operator that reads it, even when its result is exposed.
bool folds_dequantization(const Attempt& attempt) {
  return folds(attempt, {"DequantizeLinear"}, "folds dequantization into the next operator");
}

/// With a product exposed, a runtime may compute it again with the normalization in its weights, and other roundings.
bool folds_normalization(const Attempt& attempt) {
  return is_op(attempt.replayer.truth().node(attempt.check.nodes.back()), {"BatchNormalization"}) &&
         folds(attempt, {"Conv", "ConvTranspose", "Gemm", "MatMul"}, "folds normalization into the weights before it");
}

/// Equal terms, as in the bars of a letterboxed image, all round the same way when they are added one by one.
bool sums_in_sequence(const Attempt& attempt) {
  Scenario scenario = attempt.plain.scenario();
  scenario.arithmetic.drifts = true;
  return attempt.fits(scenario, "adds long sums one term at a time");
}

bool accumulates_in_f16(const Attempt& attempt) {
  if (attempt.plain.storage() != DType::f16 || attempt.plain.terms() <= 1) return false;
  Scenario scenario = attempt.plain.scenario();
  scenario.arithmetic.accumulator_roundoff = format_of(DType::f16).unit_roundoff;
  Expectation expectation(attempt.replayer.truth(), scenario);
  const Assessment loose = assess(expectation, attempt.got);
  if (!loose.acceptable() || loose.score > kNarrowSumScore) {
    return false;
  }
  attempt.check.accumulates_narrow = true;
  attempt.check.reason = "accumulates sums in f16";
  return true;
}

/// The spacing of a tensor's values if they lie on one 8-bit grid, else 0.
double grid_step(const Tensor& tensor) {
  const Tensor wide = converted(tensor, DType::f64);
  std::set<double> levels;
  for (const double value : wide.values<double>()) {
    if (!std::isfinite(value) || (levels.insert(value), levels.size() > kEightBitLevels)) return 0;
  }
  // With few levels, or few values for each, a grid may be chance.
  if (levels.size() < 8 || tensor.size() < 32) return 0;
  const double span = *levels.rbegin() - *levels.begin();
  double least_gap = span;
  for (auto level = std::next(levels.begin()); level != levels.end(); ++level) {
    least_gap = std::min(least_gap, *level - *std::prev(level));
  }
  const double steps = std::round(span / least_gap);
  const bool on_grid = std::ranges::all_of(levels, [&](double level) {
    return std::abs(std::remainder((level - *levels.begin()) / span * steps, 1.0)) < 0.01;
  });
  return on_grid && steps < kEightBitLevels ? span / steps : 0;
}

/// An integer NPU's dump of a float model: its values lie on a grid that the true ones don't.
bool is_quantized(const Attempt& attempt) {
  const double step = is_float(attempt.plain.type()) ? grid_step(attempt.got) : 0;
  if (step == 0 || grid_step(attempt.plain.value()) > 0) return false;
  const Tensor got = converted(attempt.got, DType::f64);
  const auto [low, high] = std::ranges::minmax(got.values<double>());
  double error_squares = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double clipped = std::clamp(attempt.plain.value().values<double>()[i], low, high);
    error_squares += std::pow(got.values<double>()[i] - clipped, 2);
    squares += clipped * clipped;
  }
  // Half a step for the result, and a few percent for 8-bit weights.
  const double budget = step / 2 * std::sqrt(got.size()) + 0x1p-6 * std::sqrt(squares);
  if (!(std::sqrt(error_squares) <= 2 * budget)) return false;
  attempt.check.score = std::sqrt(error_squares) / budget;
  attempt.check.quantized = true;
  attempt.check.reason = "holds tensors as 8-bit integers";
  return true;
}

}  // namespace

bool find_allowance(const Replayer& replayer, const Expectation& plain, const Assessment& assessment, Check& check) {
  if (!assessment.same_shape) return false;
  const Attempt attempt{replayer, plain, replayer.recorded(check.tensor), check};
  // In a narrow type, rounding dwarfs these, and their wider budgets would only hide faults.
  const bool is_wide = size_of(plain.storage()) > 2;
  return stores_everything(attempt, false) || stores_everything(attempt, true) ||
         (is_wide && reads_narrow_operands(attempt)) || reads_wider_inputs(attempt) ||
         (is_wide && fuses_an_activation(attempt)) || folds_dequantization(attempt) || folds_normalization(attempt) ||
         sums_in_sequence(attempt) || accumulates_in_f16(attempt) || is_quantized(attempt);
}

}  // namespace whydiff
