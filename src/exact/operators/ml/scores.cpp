#include "exact/operators/ml/scores.h"

#include <algorithm>
#include <numbers>

#include "exact/open.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Twice f32's roundoff, for the terms and for their sum.
constexpr double kRoundingPerTerm = 0x1p-23;
/// Winitzki's formula cancels near a probability of one half, so that in f32 smaller results are mostly noise.
constexpr double kLeastSteadyProbit = 0.5;
/// Newton's method doubles the digits with each step, and starts with two.
constexpr int kNewtonSteps = 5;

/// The normal distribution's quantile by Winitzki's formula for the inverse of erf (2008), good to 0.2%.
double rough_probit(double p) {
  constexpr double kShape = 0.147;
  const double log = std::log(4 * p * (1 - p));
  const double middle = 2 / (std::numbers::pi * kShape) + log / 2;
  return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - log / kShape) - middle)), p - 0.5);
}

double probit(double p) {
  if (p > 0.5) return -probit(1 - p);
  double x = rough_probit(p);
  for (int step = 0; step < kNewtonSteps && std::isfinite(x); ++step) {
    const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    x -= (std::erfc(-x / std::numbers::sqrt2) / 2 - p) / density;
  }
  return x;
}

void probit_in_place(const Call& call, Index output, Reals& scores) {
  const bool is_rough = open_answer(call, {"the accuracy of PROBIT", {"exact", "Winitzki's approximation"}}) == 1;
  scores = mapped(scores, is_rough ? rough_probit : probit);
  if (!is_rough) return;
  report_undefined(call, output, mapped(scores, [](double x) { return std::abs(x) < kLeastSteadyProbit; }).tensor(),
                   "rounding decides an approximate PROBIT near one half");
}

const Shape& integer_labels(const Call& call) {
  return call.ints_attribute(call.has_attribute("classlabels_ints") ? "classlabels_ints" : "classlabels_int64s");
}

}  // namespace

Reals samples_of(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  require(shape.size() <= 2, "its input must be a sample or a list of samples");
  const Tensor x = is_float(call.type(0)) ? call.tensor(0) : rounded_to(call.tensor(0), DType::f32);
  return Reals(x.reshaped({shape.size() == 1 ? 1 : shape[0], shape.back()}));
}

std::vector<double> reals_attribute(const Call& call, const std::string& name) {
  if (!call.has_attribute(name + "_as_tensor")) return call.floats_attribute(name);
  const Reals values(call.tensor_attribute(name + "_as_tensor"));
  return {values.begin(), values.end()};
}

Transform transform_of(const Call& call) {
  const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, call.choice("post_transform", names)) - names.begin());
}

void transform_rows(const Call& call, Transform transform, Index output, Reals& scores) {
  if (transform == Transform::logistic) scores = mapped(scores, sigmoid);
  if (transform == Transform::probit) probit_in_place(call, output, scores);
  if (transform != Transform::softmax && transform != Transform::softmax_zero) return;
  Reals is_empty = Reals::zeros(scores.shape());
  const Index length = scores.shape()[1];
  for (Index i = 0; i * length < scores.size(); ++i) {
    const std::span<double> row = scores.row(i, length);
    if (transform == Transform::softmax_zero) {
      if (std::ranges::count(row, 0) == length) std::ranges::fill(is_empty.row(i, length), 1);
      std::ranges::replace(row, 0, -kInf);
    }
    softmax_in_place(row, call.sums());
  }
  report_undefined(call, output, is_empty.tensor(), "SOFTMAX_ZERO of nothing but zeros is undefined");
}

Reals with_first_class(const Reals& second, bool is_probability) {
  Reals both = Reals::uninitialized({second.size(), 2});
  for (Index i = 0; i < second.size(); ++i) {
    both[2 * i] = (is_probability ? 1 : 0) - second[i];
    both[2 * i + 1] = second[i];
  }
  return both;
}

bool reads_margin_as_probability(const Call& call) {
  return open_answer(call, {"the first of two classes, where only the second has a score s", {"-s", "1 - s"}}) == 1;
}

double rounding_of_sum(Index terms, double size) {
  return kRoundingPerTerm * (1 + std::sqrt(static_cast<double>(terms))) * size;
}

Decisions best_classes(const Reals& scores, const std::vector<double>& rounding) {
  Decisions decisions(scores.shape()[0]);
  for (Index i = 0; i < decisions.classes.size(); ++i) {
    const std::span<const double> row = scores.row(i, scores.shape()[1]);
    const auto may_win = [least = maximum_of(row) - rounding[i]](double score) { return !(score < least); };
    decisions.classes[i] = std::ranges::find_if(row, may_win) - row.begin();
    decisions.is_close[i] = std::ranges::count_if(row, may_win) > 1 ? 1 : 0;
  }
  return decisions;
}

Index class_count(const Call& call) {
  const Index names = std::ssize(call.strings_attribute("classlabels_strings"));
  const Index count = names > 0 ? names : std::ssize(integer_labels(call));
  if (count < 2) throw Unsupported("a classifier with fewer than two labels is undefined");
  return count;
}

Outputs classified(const Call& call, const Decisions& decisions, const Reals& scores) {
  if (!call.strings_attribute("classlabels_strings").empty()) return Values{std::nullopt, scores.as(DType::f32)};
  const Shape& names = integer_labels(call);
  Integers labels = Integers::uninitialized(decisions.classes.shape());
  for (Index i = 0; i < labels.size(); ++i) labels[i] = names[decisions.classes[i]];
  report_undefined(call, 0, decisions.is_close.tensor(), "rounding decides between two classes");
  return {labels.as(DType::i64), scores.as(DType::f32)};
}

}  // namespace whydiff::exact
