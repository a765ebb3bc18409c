#include "causes/variance.h"

#include <algorithm>
#include <cmath>

#include "core/thresholds.h"
#include "exact/traits.h"

namespace whydiff {
namespace {

/// A factor that is fitted to a shorter row proves nothing.
constexpr std::int64_t kLeastRow = 8;
/// Of the squared error. The rest is that of the mean.
constexpr double kSquaresLeftByVariance = 0.01;
/// Below this, the mean's square costs the variance under two digits.
constexpr double kLeastOffsetRatio = 10;

/// An epsilon that dwarfs every variance leaves only the bias.
std::optional<Tensor> bias_of(Truth& truth, Scenario scenario) {
  Node& norm = scenario.substitutes[scenario.nodes.back()] = truth.node(scenario.nodes.back());
  norm.attributes["epsilon"] = 1e38;
  try {
    return simulate(truth, scenario).tensor;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

double offset_ratio(std::span<const double> row) {
  double mean = 0;
  double variance = 0;
  for (const double value : row) mean += value / row.size();
  for (const double value : row) variance += (value - mean) * (value - mean) / row.size();
  return std::abs(mean) / std::sqrt(variance);
}

}  // namespace

std::optional<mechanism_facts::VarianceCancels> find_cancelled_variance(Truth& truth, const Expectation& expectation,
                                                                        const Tensor& got) {
  const Tensor& due = expectation.value();
  const std::int64_t length = due.shape().empty() ? 0 : due.shape().back();
  if (!traits::normalizes(truth.node(expectation.scenario().nodes.back())) || !is_float(expectation.type()) ||
      length < kLeastRow || got.size() != due.size() || expectation.inputs().at(0).size() != due.size()) {
    return std::nullopt;
  }
  const std::optional<Tensor> bias = bias_of(truth, expectation.scenario());
  if (!bias) return std::nullopt;
  const Tensor input = converted(expectation.inputs()[0], DType::f64);
  const Arithmetic& arithmetic = expectation.scenario().arithmetic;
  const double sum_error = arithmetic.accumulator_roundoff() * std::sqrt(std::max(expectation.work().terms, 1.0));

  mechanism_facts::VarianceCancels fact;
  double error_squares = 0;
  double squares_left = 0;
  for (std::int64_t start = 0; start < due.size(); start += length) {
    double products = 0;
    double squares = 0;
    double errors = 0;
    for (std::int64_t i = start; i < start + length; ++i) {
      const double normed = due.at(i) - bias->at(i);
      const double error = got.at(i) - due.at(i);
      products += normed * error;
      squares += normed * normed;
      errors += error * error;
    }
    const double ratio = offset_ratio(input.values<double>().subspan(start, length));
    if (squares == 0 || !std::isfinite(ratio)) continue;
    // A variance that came out negative gives NaN, and has lost all of itself.
    const double lost = std::isfinite(errors) ? std::abs(std::pow(1 + products / squares, -2) - 1) : 1;
    if (!(lost <=
          thresholds::kWrongScore * (sum_error * (1 + ratio * ratio) + arithmetic.roundoff_of(expectation.type()))))
      return std::nullopt;
    fact.offset_ratio = std::max(fact.offset_ratio, ratio);
    if (!std::isfinite(errors)) continue;
    error_squares += errors;
    squares_left += errors - products * products / squares;
  }
  const bool fits = fact.offset_ratio >= kLeastOffsetRatio && squares_left <= kSquaresLeftByVariance * error_squares;
  return fits ? std::optional(fact) : std::nullopt;
}

}  // namespace whydiff
