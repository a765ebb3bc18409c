#include "causes/input_mismatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/recording.h"
#include "core/thresholds.h"
#include "findings/region.h"
#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

/// The target's input laid out as the reference's, under one guess about what happened to it.
struct Guess {
  Tensor tensor;
  Names changes;
  Names kinds;
};

/// The axis that holds colours, if one plainly does.
std::optional<std::size_t> colour_axis(const Shape& shape) {
  if (shape.size() < 3) return std::nullopt;
  for (const std::size_t axis : {shape.size() - 3, shape.size() - 1}) {
    if (shape[axis] == 3 || shape[axis] == 4) return axis;
  }
  return std::nullopt;
}

std::int64_t stride_of(const Shape& shape, std::size_t axis) {
  return element_count({shape.begin() + axis + 1, shape.end()});
}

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
                     {"is laid out as NHWC where the reference's is NCHW"},
                     {"layout"}});
  guesses.push_back({transposed(target.reshaped({batch, c, a, b}), {0, 2, 3, 1}).reshaped(shape),
                     {"is laid out as NCHW where the reference's is NHWC"},
                     {"layout"}});
  return guesses;
}

Guess with_colours_swapped(Guess guess, std::size_t axis) {
  const std::int64_t stride = stride_of(guess.tensor.shape(), axis);
  guess.tensor = rounded_to(guess.tensor, DType::f64);
  const std::span<double> values = guess.tensor.writable<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i / stride % guess.tensor.shape()[axis] == 0) std::swap(values[i], values[i + 2 * stride]);
  }
  guess.changes.emplace_back("has red and blue swapped (RGB against BGR)");
  guess.kinds.emplace_back("channel-order");
  return guess;
}

struct Line {
  double scale = 1;
  double offset = 0;
};

/// Fits target = scale * reference + offset in each of `groups` channels, or assumes equality if there are none.
/// Gives the lines if they leave little of the target's variation unexplained.
std::optional<std::vector<Line>> fit(const Tensor& reference, const Tensor& target, std::int64_t groups,
                                     std::int64_t stride) {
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
    if (!(residual < std::pow(thresholds::kInputFitResidual, 2) * variation)) return std::nullopt;
    if (std::abs(line.offset) < 1e-3 * std::sqrt(variation / count)) line.offset = 0;
  }
  return lines;
}

std::string line_text(const Line& line) {
  const bool divides =
      line.scale > 0 && line.scale < 1 && std::abs(std::remainder(1 / line.scale, 0.5)) < 1e-3 / line.scale;
  std::string text = divides ? fmt::format(" / {:.4g}", 1 / line.scale) : fmt::format(" * {:.4g}", line.scale);
  if (std::abs(line.scale - 1) < 1e-3) text.clear();
  if (line.offset != 0) text += fmt::format(" {} {:.4g}", line.offset < 0 ? '-' : '+', std::abs(line.offset));
  return "reference" + text;
}

/// The simplest account comes first: no scaling, then one for all values, then one for each colour.
std::optional<Guess> explain(const Tensor& reference, const Tensor& target, Evidence& evidence) {
  const std::optional<std::size_t> colours = colour_axis(reference.shape());
  std::vector<Guess> guesses = layouts(reference.shape(), target);
  for (std::size_t i = 0, plain = guesses.size(); colours && i < plain; ++i) {
    guesses.push_back(with_colours_swapped(guesses[i], *colours));
  }
  for (const std::int64_t groups : {std::int64_t{0}, std::int64_t{1}, colours ? reference.shape()[*colours] : 1}) {
    for (Guess guess : guesses) {
      const auto lines = fit(reference, guess.tensor, groups, colours ? stride_of(reference.shape(), *colours) : 1);
      if (!lines || (groups == 0 && guess.changes.empty())) continue;
      if (groups == 0) return guess;
      Names texts;
      for (const Line& line : *lines) texts.push_back(line_text(line));
      guess.changes.push_back(
          fmt::format("is scaled: it equals {}{}", joined(texts, "; "), groups > 1 ? ", by channel" : ""));
      guess.kinds.emplace_back("scale");
      if (groups == 1)
        evidence.insert(evidence.end(), {{"scale", lines->front().scale}, {"offset", lines->front().offset}});
      return guess;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> find_input_mismatch(const Tensor& reference, const Tensor& target,
                                           const Requirement& requirement, bool outputs_fail) {
  const std::optional<Metrics> metrics = measure_alike(reference, target);
  if (metrics && requirement.met_by(*metrics)) {
    if (!outputs_fail || error_level(*metrics) <= thresholds::kInputFitResidual) return std::nullopt;
  }
  if (metrics && differs_only_by_range(*reader_of(reference), *reader_of(target))) return std::nullopt;
  Finding finding{Cause::input_mismatch};
  const std::optional<Guess> guess =
      explain(converted(reference, DType::f64), converted(target, DType::f64), finding.evidence);
  // A dump may simply hold the device's own layout, and then the outputs agree.
  if (!metrics && !outputs_fail) return std::nullopt;
  if (guess) {
    finding.summary = fmt::format("The target's input {}.", joined(guess->changes, ", and "));
    finding.evidence.push_back({"differences", guess->kinds});
    finding.advice = "Give both sides the same preprocessing, then compare again.";
  } else {
    finding.summary = fmt::format(
        "The two sides were given different inputs: {}.",
        metrics ? error_text(*metrics)
                : fmt::format("shape {} against {}", shape_text(reference.shape()), shape_text(target.shape())));
    finding.details.emplace_back("No change of channel order, layout, scale or offset explains it.");
    finding.advice = "Save the input once, feed that same file to both sides, then compare again.";
  }
  if (metrics) {
    finding.examples = examples_of(*metrics);
    finding.evidence.insert(finding.evidence.end(),
                            {{"cosine", metrics->cosine}, {"relative_l2", metrics->relative_l2}});
  }
  return finding;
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
