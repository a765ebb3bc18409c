#include "replay/techniques.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/thresholds.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/curve.h"
#include "replay/integer_kernels.h"
#include "replay/regression.h"
#include "replay/tiles.h"

namespace whydiff {
namespace {

/// Relative. Tiles that err by more are of no use to anyone, and are blamed.
constexpr double kRoughestTiles = 0.05;
/// As a score. The budget for a formula is generous already.
constexpr double kRoughestFormula = 2.5;
/// The relative error of a short multiplier, and how many values up to that are tried each way.
constexpr double kMostSlip = 2e-4;
constexpr int kSlipNotches = 8;
/// One kernel's convolutions differ in their errors by less than this.
constexpr double kBeyondLikeTiles = 4;

Check cleared_by(Technique technique, const Failure& failure, double score) {
  Check check = cleared(failure, score);
  check.technique = technique;
  if (check.least_gain) check.least_gain = std::max(*check.least_gain, check.error);
  return check;
}

std::optional<Check> check_as_tiled(const Truth& truth, const Failure& failure, std::set<std::int64_t> tiles) {
  const Expectation& expectation = failure.expectation;
  const std::optional<std::int64_t> shown = tile_shown(truth, expectation, failure.got);
  if (shown) tiles.insert(*shown);
  for (const std::int64_t tile : tiles) {
    const std::optional<Tensor> untiled = without_tiling(truth, expectation, failure.got, tile);
    if (!untiled || !(level_between(expectation.value(), failure.got) < kRoughestTiles)) return std::nullopt;
    // The filter is rounded after its transform, which errs alike in every tile, much as a lost term does.
    const std::optional<Bias>& bias = failure.assessment.bias;
    const double rounding = rms_of(expectation.budget()) / rms_of(expectation.value().values<double>());
    if (bias && !(bias->is_fitted && bias->size < rounding)) return std::nullopt;
    const Assessment assessment = assess(expectation, expectation.value(), *untiled);
    if (assessment.acceptable()) return cleared_by(Technique::tiles, failure, assessment.score);
  }
  return std::nullopt;
}

std::optional<Check> check_as_curve(const Truth& truth, const Failure& failure, const Expectation& expectation) {
  const std::optional<Tensor> rest = without_curve(truth, expectation, failure.got);
  if (!rest) return std::nullopt;
  const Assessment assessment = assess(expectation, expectation.value(), *rest);
  if (!assessment.acceptable()) return std::nullopt;
  return cleared_by(Technique::coarse_curve, failure, assessment.score);
}

std::optional<Check> check_as_approximated(Truth& truth, const Failure& failure) {
  const Expectation& plain = failure.expectation;
  const std::optional<Bias>& bias = failure.assessment.bias;
  // A table's chords all lie on one side of an arc, somewhat like a gain. Only clear of the rounding do the two differ.
  const bool is_mere_bias = bias && (bias->node || failure.assessment.score <= thresholds::kWrongScore);
  if (is_mere_bias || !is_float(plain.type())) return std::nullopt;
  if (std::optional<Check> check = check_as_curve(truth, failure, plain)) return check;
  const auto has_formula = [&](std::size_t position) { return traits::has_formula(truth.node(position)); };
  if (bias || plain.storage() != DType::f16 || std::ranges::none_of(plain.work().arithmetic, has_formula))
    return std::nullopt;
  Scenario scenario = plain.scenario();
  scenario.arithmetic.rounds_inside_formulas = true;
  Expectation narrow(truth, scenario);
  const Assessment assessment = assess(narrow, failure.got, Care::quick);
  // A recurrence carries its formulas' errors on from step to step.
  if (assessment.acceptable() && (assessment.score <= kRoughestFormula || plain.work().multiplies))
    return cleared_by(Technique::narrow_formula, failure, assessment.score);
  return check_as_curve(truth, failure, narrow);
}

/// `due`, with each value moved toward the device's as far as the weights' near ties can take it.
Tensor with_ties_tipped(Truth& truth, const Failure& failure, std::size_t factor, const Tensor& due) {
  std::vector<double> reach(due.size());
  std::optional<Tensor> before;
  for (int notch = -kSlipNotches; notch <= kSlipNotches; ++notch) {
    const double slip = kMostSlip * notch / kSlipNotches;
    Tensor now = simulate(truth, with_signed_factors(truth, failure.expectation.scenario(), slip)[factor]).tensor;
    for (std::int64_t i = 0; before && i < due.size(); ++i) reach[i] += std::abs(now.at(i) - before->at(i));
    before = std::move(now);
  }
  Tensor moved = rounded_to(due, DType::f64);
  for (std::int64_t i = 0; i < due.size(); ++i)
    moved.writable<double>()[i] += std::clamp(failure.got.at(i) - due.at(i), -reach[i], reach[i]);
  return converted(moved, due.dtype());
}

std::optional<Check> check_with_signed_factor(Truth& truth, const Failure& failure) {
  const std::vector<Scenario> scenarios = with_signed_factors(truth, failure.expectation.scenario());
  for (std::size_t factor = 0; factor < scenarios.size(); ++factor) {
    Expectation expectation(truth, scenarios[factor]);
    Assessment assessment = assess(expectation, failure.got);
    // One weight that is a level off shows only in results of over 8 bits.
    if (!assessment.acceptable() && size_of(expectation.type()) > 1)
      assessment = assess(expectation, with_ties_tipped(truth, failure, factor, expectation.value()), failure.got);
    if (assessment.acceptable()) return cleared_by(Technique::signed_factor, failure, assessment.score);
  }
  return std::nullopt;
}

/// A converter may scale a convolution's weights by channel, and another layer's otherwise or not at all.
std::optional<Check> check_with_other_grid(Truth& truth, const Failure& failure) {
  Scenario scenario = failure.expectation.scenario();
  if (!scenario.arithmetic.weight_grid.is_exact || !failure.expectation.work().multiplies) return std::nullopt;
  const auto check = [&]() -> std::optional<Check> {
    Expectation expectation(truth, scenario);
    const Assessment assessment = assess(expectation, failure.got, Care::quick);
    return assessment.acceptable() ? std::optional(check_of(expectation, assessment, failure.got)) : std::nullopt;
  };
  WeightGrid& grid = scenario.arithmetic.weight_grid;
  using enum WeightGrid::Scales;
  const WeightGrid known = grid;
  for (const WeightGrid& other : {WeightGrid{known.span, per_channel, true}, WeightGrid{known.span, per_tensor, true},
                                  WeightGrid{known.span, along_first_axis, true}, WeightGrid{.is_exact = true}}) {
    grid = other;
    if (std::optional<Check> healthy = other == known ? std::nullopt : check()) return healthy;
  }
  scenario.arithmetic.device.weights = Number::f32;
  return check();
}

/// Where its library allows that, a kernel may sum in f16 although its like do not: they are chosen by shape.
std::optional<Check> check_with_half_sums(Truth& truth, const Failure& failure) {
  Scenario scenario = failure.expectation.scenario();
  if (scenario.arithmetic.device.accumulator == Number::f16 || !traits::may_sum_in_half(failure.expectation.last()))
    return std::nullopt;
  scenario.arithmetic.device.accumulator = Number::f16;
  Expectation expectation(truth, scenario);
  const Assessment assessment = assess(expectation, failure.got);
  if (!assessment.acceptable()) return std::nullopt;
  Check check = check_of(expectation, assessment, failure.got);
  check.shown.accumulator = Number::f16;
  check.roundings.reset();
  return check;
}

/// The allowance for tiles follows a node's own errors, so only its like show when those are too large.
NameSet rougher_than_like_tiles(const std::vector<Check>& checks) {
  NameSet rough;
  for (const Check& check : checks) {
    if (check.technique != Technique::tiles || !check.tile) continue;
    double roughest = 0;
    for (const Check& other : checks) {
      if (&other != &check && other.tile == check.tile && other.outcome == Check::Outcome::healthy)
        roughest = std::max(roughest, other.error);
    }
    if (roughest > 0 && check.error > kBeyondLikeTiles * roughest) rough.insert(check.tensor);
  }
  return rough;
}

}  // namespace

std::optional<Check> check_by_technique(Truth& truth, const Failure& failure, const Techniques& known) {
  if (!failure.assessment.same_shape || known.refused.contains(failure.expectation.scenario().tensor))
    return std::nullopt;
  if (std::optional<Check> check = check_as_tiled(truth, failure, known.tiles)) return check;
  if (std::optional<Check> check = check_with_half_sums(truth, failure)) return check;
  if (std::optional<Check> check = check_as_approximated(truth, failure)) return check;
  if (std::optional<Check> check = check_with_other_grid(truth, failure)) return check;
  return check_with_signed_factor(truth, failure);
}

NameSet lone_approximations(const Truth& truth, const std::vector<Check>& checks) {
  struct Kernel {
    Names rough;
    bool is_fine_somewhere = false;
  };
  std::map<Names, Kernel> kernels;
  for (const Check& check : checks) {
    if (check.outcome != Check::Outcome::healthy || check.is_fused) continue;
    Names operators;
    for (const std::size_t position : check.work.arithmetic) operators.push_back(truth.node(position).op_type);
    Kernel& kernel = kernels[operators];
    if (check.technique == Technique::narrow_formula || check.technique == Technique::coarse_curve) {
      kernel.rough.push_back(check.tensor);
    } else if (check.score > 0 && check.score < 1) {
      kernel.is_fine_somewhere = true;
    }
  }
  NameSet lone = rougher_than_like_tiles(checks);
  for (const auto& [operators, kernel] : kernels) {
    if (kernel.rough.size() == 1 && kernel.is_fine_somewhere) lone.insert(kernel.rough[0]);
  }
  return lone;
}

}  // namespace whydiff
