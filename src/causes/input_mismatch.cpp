#include "causes/input_mismatch.h"

#include <algorithm>
#include <cmath>

#include "causes/input_slips.h"
#include "causes/misreadings.h"
#include "core/loss.h"
#include "findings/facts/onset.h"
#include "findings/region.h"
#include "metrics/alike.h"
#include "metrics/doubles.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

using namespace onset_facts;
using Line = InputChanged::Line;

/// An explanation of differing inputs must leave less than this relative error, which bf16 storage does.
constexpr double kStorageResidual = 0.01;
/// It must also leave less than this share of the difference, which for token ids may be tiny.
constexpr double kDifferenceLeft = 0.3;
/// For each element of an input whose difference is explained: both sides, as stored and as f64, and a rearranged copy.
constexpr std::int64_t kBytesToExplain = 48;

/// The target's input laid out as the reference's, under one guess about what happened to it.
struct Guess {
  Tensor tensor;
  InputChanged change;
};

std::vector<Guess> layouts(const Shape& shape, const Tensor& target) {
  std::vector<Guess> guesses;
  if (same_extents(shape, target.shape())) guesses.push_back({target.reshaped(shape)});
  if (shape.size() < 3 || target.size() != element_count(shape) || target.size() == 0) return guesses;
  // The buffer may have been labelled with either shape, so only its order counts.
  const std::int64_t a = shape[shape.size() - 3];
  const std::int64_t b = shape[shape.size() - 2];
  const std::int64_t c = shape[shape.size() - 1];
  const std::int64_t batch = target.size() / (a * b * c);
  guesses.push_back({transposed(target.reshaped({batch, b, c, a}), {0, 3, 1, 2}).reshaped(shape),
                     {InputChanged::Layout::nhwc_for_nchw}});
  guesses.push_back({transposed(target.reshaped({batch, c, a, b}), {0, 2, 3, 1}).reshaped(shape),
                     {InputChanged::Layout::nchw_for_nhwc}});
  return guesses;
}

Guess with_colours_swapped(Guess guess, std::size_t axis) {
  const std::int64_t stride = stride_of(guess.tensor.shape(), axis);
  guess.tensor = rounded_to(guess.tensor, DType::f64);
  const std::span<double> values = guess.tensor.writable<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i / stride % guess.tensor.shape()[axis] == 0) std::swap(values[i], values[i + 2 * stride]);
  }
  guess.change.swaps_colours = true;
  return guess;
}

/// Fits target = scale * reference + offset in each of `groups` channels, or assumes equality if there are none.
/// Gives the lines if they leave less than `tolerance` of the target's variation unexplained.
std::optional<std::vector<Line>> fit(const Tensor& reference, const Tensor& target, std::int64_t groups,
                                     std::int64_t stride, double tolerance) {
  const std::span<const double> x = reference.values<double>();
  const std::span<const double> y = target.values<double>();
  std::vector<Line> lines(std::max<std::int64_t>(groups, 1));
  const double count = static_cast<double>(x.size()) / lines.size();
  if (groups > 0 && count < 8) return std::nullopt;
  for (std::size_t group = 0; group < lines.size(); ++group) {
    const auto sum = [&](const auto& term) {
      double total = 0;
      for (std::size_t i = 0; i < x.size(); ++i) total += i / stride % lines.size() == group ? term(i) : 0;
      return total;
    };
    const double mean_x = sum([&](std::size_t i) { return x[i]; }) / count;
    const double mean_y = sum([&](std::size_t i) { return y[i]; }) / count;
    Line& line = lines[group];
    if (groups > 0) {
      line.scale = sum([&](std::size_t i) { return (x[i] - mean_x) * (y[i] - mean_y); }) /
                   sum([&](std::size_t i) { return std::pow(x[i] - mean_x, 2); });
      line.offset = mean_y - line.scale * mean_x;
    }
    const double residual = sum([&](std::size_t i) { return std::pow(y[i] - line.scale * x[i] - line.offset, 2); });
    const double variation = sum([&](std::size_t i) { return std::pow(y[i] - mean_y, 2); });
    if (!(residual < std::pow(tolerance, 2) * variation)) return std::nullopt;
    if (std::abs(line.offset) < tolerance / 10 * std::sqrt(variation / count)) line.offset = 0;
  }
  return lines;
}

/// The simplest account comes first: no scaling, then one for all values, then one for each colour.
std::optional<InputChanged> explain(const Tensor& reference, const Tensor& target) {
  const std::optional<Metrics> plain = measure_alike(reference, target);
  const double tolerance = plain && plain->rms > 0
                               ? std::min(kStorageResidual, kDifferenceLeft * plain->rms / plain->target.deviation)
                               : kStorageResidual;
  const std::optional<std::size_t> colours = colour_axis(reference.shape());
  std::vector<Guess> guesses = layouts(reference.shape(), target);
  for (std::size_t i = 0, plain = guesses.size(); colours && i < plain; ++i) {
    guesses.push_back(with_colours_swapped(guesses[i], *colours));
  }
  for (const std::int64_t groups : {std::int64_t{0}, std::int64_t{1}, colours ? reference.shape()[*colours] : 1}) {
    for (Guess guess : guesses) {
      const auto lines =
          fit(reference, guess.tensor, groups, colours ? stride_of(reference.shape(), *colours) : 1, tolerance);
      if (!lines) continue;
      InputChanged& change = guess.change;
      if (groups > 0) change.lines = *lines;
      if (groups > 0 || change.swaps_colours || change.layout != InputChanged::Layout::same) return change;
    }
  }
  return std::nullopt;
}

/// Whether two inputs are the same, but for values that f16 cannot hold.
bool differs_only_by_range(const TensorReader& reference, const TensorReader& target) {
  if (!is_float(target.dtype())) return false;
  const FloatFormat& f16 = format_of(DType::f16);
  bool any_lost = false;
  double error_squares = 0;
  double squares = 0;
  const auto add = [&](std::int64_t /*position*/, double expected, double got) {
    const Loss loss = loss_of(expected, got, f16, 0);
    const bool is_lost = loss == Loss::saturated_infinity || (loss == Loss::overflow && expected * got > 0);
    if (is_lost || (is_same_mask(expected, got) && stands_for_infinity(expected))) {
      any_lost = any_lost || expected != got;
      return true;
    }
    if (!std::isfinite(expected)) return loss == Loss::none;
    error_squares += (got - expected) * (got - expected);
    squares += expected * expected;
    return std::isfinite(error_squares);
  };
  return visit_doubles(reference, target, 0, element_count(reference.shape()), add) && any_lost &&
         std::sqrt(error_squares) <= kStorageResidual * std::sqrt(squares);
}

Finding mismatch_finding(const Fact& fact, const std::optional<Metrics>& metrics) {
  Finding finding{.cause = Cause::input_mismatch, .facts = {fact}};
  if (!metrics) return finding;
  finding.examples = examples_of(*metrics);
  finding.facts.emplace_back(OnsetFact{Figures{metrics->cosine, metrics->relative_l2}});
  return finding;
}

}  // namespace

bool is_suspect_input(bool meets_requirement, double level, bool outputs_fail) {
  return !meets_requirement || (outputs_fail && level > kStorageResidual);
}

std::optional<Finding> find_input_mismatch(const Tensor& reference, const Tensor& target,
                                           const Requirement& requirement, bool outputs_fail) {
  const std::optional<Metrics> metrics = measure_alike(reference, target);
  // A dump may simply hold the device's own layout, and then the outputs agree.
  if (!(metrics ? is_suspect_input(requirement.met_by(*metrics), error_level(*metrics), outputs_fail) : outputs_fail))
    return std::nullopt;
  if (metrics && differs_only_by_range(*reader_of(reference), *reader_of(target))) return std::nullopt;
  if (const auto change = explain(converted(reference, DType::f64), converted(target, DType::f64)))
    return mismatch_finding(OnsetFact{*change}, metrics);
  if (const auto slip = find_input_slip(reference, target)) return mismatch_finding(*slip, metrics);
  return mismatch_finding(
      OnsetFact{metrics ? InputsDiffer{*metrics} : InputsDiffer{ShapesDiffer{reference.shape(), target.shape()}}},
      metrics);
}

std::optional<Finding> find_input_mismatch(const TensorReader& reference, const TensorReader& target,
                                           const std::optional<Metrics>& metrics, const Options& options,
                                           bool outputs_fail) {
  if (!metrics || metrics->count <= options.memory / kBytesToExplain)
    return find_input_mismatch(reference.load(), target.load(), options.requirement, outputs_fail);
  if (differs_only_by_range(reference, target)) return std::nullopt;
  return mismatch_finding(OnsetFact{InputsDiffer{*metrics, (metrics->count * kBytesToExplain >> 20) + 1}}, metrics);
}

std::vector<Tensor> usual_mistakes(const Tensor& input) {
  if (!is_float(input.dtype()) || input.size() == 0) return {};
  const Tensor wide = converted(input, DType::f64);
  std::vector<Guess> orders{{wide}};
  if (const auto colours = colour_axis(wide.shape())) {
    orders.push_back(with_colours_swapped(orders[0], *colours));
    if (*colours == wide.shape().size() - 3) {
      const Shape& shape = wide.shape();
      const std::int64_t plane = stride_of(shape, *colours);
      orders.push_back(
          {transposed(wide.reshaped({wide.size() / (shape[*colours] * plane), shape[*colours], plane}), {0, 2, 1})
               .reshaped(shape)});
    }
  }
  std::vector<Tensor> mistakes;
  for (const Line line : {Line{1, 0}, {255, 0}, {1 / 255.0, 0}, {2, -1}, {0.5, 0.5}, {1 / 127.5, -1}, {127.5, 127.5}}) {
    for (const Guess& order : orders) {
      Tensor& mistake = mistakes.emplace_back(rounded_to(order.tensor, DType::f64));
      for (double& value : mistake.writable<double>()) value = value * line.scale + line.offset;
    }
  }
  return mistakes;
}

}  // namespace whydiff
