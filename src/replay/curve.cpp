#include "replay/curve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

// The largest errors of approximations, as shares of the result or of 1.

/// Those of NPUs reach 1.3%. A sigmoid in place of GELU's erf, which is another operator, gives 2%.
constexpr double kInNarrowTypes = 0x1p-6;
/// Converters put GELU's tanh formula in place of the one with erf, and the two differ by 5e-4.
constexpr double kOfAnotherFormula = 0x1p-10;
/// An operator that names its formula must keep to it. A series that is cut short errs by this, and all one way.
constexpr double kInWideTypes = 0x1p-12;

constexpr std::size_t kLeastValuesForCurve = 64;
/// Each value's error is held against the median of this many neighbours on either side.
constexpr std::size_t kNeighbours = 3;
/// How many times its neighbour's error the last value's may be.
constexpr double kSteepest = 16;
/// Of the squared error. More than this is scatter, which is no curve.
constexpr double kMostScatter = 0.25;
/// Of the squared error, on each side of zero.
constexpr double kLeastOnEachSide = 0.03;
/// Of the squared error. More than this is a gain or an offset.
constexpr double kMostLinear = 0.7;

/// A wrong constant in the argument, or a clamped one, errs in one hump on each side of zero.
constexpr int kLeastWaves = 3;

double largest_error(const Truth& truth, const Expectation& expectation) {
  if (size_of(expectation.storage()) == 2) return kInNarrowTypes;
  return spells_out_function(truth, expectation) ? kOfAnotherFormula : kInWideTypes;
}

std::vector<std::size_t> ascending(std::span<const double> arguments) {
  std::vector<std::size_t> order(arguments.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return arguments[i]; });
  return order;
}

/// At each place, the median error of the nearest arguments.
std::vector<double> curve_through(std::span<const double> arguments, std::span<const std::size_t> order,
                                  std::span<const double> errors) {
  // Equal arguments have equal errors, whatever is wrong.
  std::vector<double> distinct;
  std::vector<std::size_t> ranks(errors.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || arguments[order[i]] != arguments[order[i - 1]]) distinct.push_back(errors[order[i]]);
    ranks[order[i]] = distinct.size() - 1;
  }
  if (distinct.size() < kLeastValuesForCurve) return {};
  std::vector<double> curve(errors.size());
  for (std::size_t i = 0; i < curve.size(); ++i) {
    // A curve is steepest at its ends, where a median must still have as many on each side.
    const std::size_t reach = std::min({kNeighbours, ranks[i], distinct.size() - 1 - ranks[i]});
    std::array<double, 2 * kNeighbours + 1> room{};
    const std::span near = std::span(room).first(2 * reach + 1);
    std::ranges::copy(std::span(distinct).subspan(ranks[i] - reach, near.size()), near.begin());
    std::ranges::nth_element(near, near.begin() + static_cast<std::ptrdiff_t>(reach));
    curve[i] = near[reach];
    if (reach > 0) continue;
    // Nothing lies beyond an end to vouch for it, so it must continue its neighbour.
    const double most = kSteepest * std::abs(distinct[ranks[i] == 0 ? 1 : ranks[i] - 1]);
    curve[i] = std::clamp(curve[i], -most, most);
  }
  return curve;
}

/// How often the curve rises from near zero, along the argument.
int count_waves(std::span<const std::size_t> order, const std::vector<double>& curve) {
  const double peak = std::max(std::ranges::max(curve), -std::ranges::min(curve));
  int waves = 0;
  double side = 0;
  for (const std::size_t i : order) {
    if (curve[i] * side < peak / 8) side = 0;
    if (side != 0 || std::abs(curve[i]) < peak / 4) continue;
    side = std::copysign(1, curve[i]);
    ++waves;
  }
  return waves;
}

bool is_approximation(std::span<const double> due, std::span<const double> errors, const std::vector<double>& curve,
                      bool is_slight) {
  double all = 0;
  double above = 0;
  double scatter = 0;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    all += errors[i] * errors[i];
    above += errors[i] > 0 ? errors[i] * errors[i] : 0;
    scatter += std::pow(errors[i] - curve[i], 2);
  }
  const Regression regression(due, errors);
  const double linear =
      std::max(regression.slope_on(due).share, regression.slope_on(std::vector<double>(due.size(), 1)).share);
  const bool crosses_zero = std::min(above, all - above) > kLeastOnEachSide * all;
  return scatter < kMostScatter * all && (crosses_zero || is_slight) && linear < kMostLinear;
}

}  // namespace

bool spells_out_function(const Truth& truth, const Expectation& expectation) {
  const NodeList& nodes = expectation.work().arithmetic;
  return nodes.size() > 2 && expectation.work().approximates &&
         std::ranges::all_of(nodes, [&](std::size_t position) { return traits::is_elementwise(truth.node(position)); });
}

std::optional<Tensor> without_curve(const Truth& truth, const Expectation& expectation, const Tensor& got) {
  const std::optional<Tensor>& argument = expectation.argument();
  if (!argument || argument->size() != got.size() || !is_float(expectation.type())) return std::nullopt;
  const Tensor arguments = converted(*argument, DType::f64);
  const std::span<const double> due = expectation.value().values<double>();
  Tensor result = rounded_to(got, DType::f64);
  const std::span<double> values = result.writable<double>();
  const double unit = std::min(1.0, expectation.extent().peak);
  const double limit = largest_error(truth, expectation);
  std::vector<double> errors(due.size());
  double largest = 0;
  for (std::size_t i = 0; i < due.size(); ++i) {
    errors[i] = values[i] - due[i];
    const double share = std::abs(errors[i]) / std::max(unit, std::abs(due[i]));
    if (!(share <= limit) || std::isnan(arguments.at(i))) return std::nullopt;
    largest = std::max(largest, share);
  }
  const std::vector<std::size_t> order = ascending(arguments.values<double>());
  const std::vector<double> curve = curve_through(arguments.values<double>(), order, errors);
  if (curve.empty() || !is_approximation(due, errors, curve, largest <= kInWideTypes)) return std::nullopt;
  if (largest > kOfAnotherFormula && count_waves(order, curve) < kLeastWaves) return std::nullopt;
  // Where arguments lie far apart, neighbours say little of each other.
  const double slack = rms_of(curve);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double left = std::max(std::abs(errors[i]) - 2 * std::abs(curve[i]) - slack, 0.0);
    values[i] = due[i] + std::copysign(left, errors[i]);
  }
  return result;
}

}  // namespace whydiff
