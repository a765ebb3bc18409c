#include <algorithm>
#include <cmath>

#include "exact/operators/ml/families.h"
#include "exact/operators/ml/scores.h"
#include "exact/product.h"

namespace whydiff::exact {
namespace {

/// x · weightsᵀ + intercepts, for weights with a row for each score.
Reals affine(const Reals& x, std::span<const double> weights, std::span<const double> intercepts, const Sums& sums) {
  const Index features = x.shape()[1];
  require(features > 0 && !weights.empty() && std::ssize(weights) % features == 0,
          "it needs a coefficient for each feature");
  const Index scores = std::ssize(weights) / features;
  require(intercepts.empty() || std::ssize(intercepts) == scores, "it needs an intercept for each score");
  Reals y = Reals::uninitialized({x.shape()[0], scores});
  multiply({x.tensor(), 0, x.shape()[0], features}, Matrix(weights, scores, features).transposed(), y.begin(), scores,
           sums);
  for (Index i = 0; i < y.size() && !intercepts.empty(); ++i) y[i] += intercepts[i % scores];
  return y;
}

Outputs linear_regressor(const Call& call) {
  Reals y =
      affine(samples_of(call), call.floats_attribute("coefficients"), call.floats_attribute("intercepts"), call.sums());
  require(y.shape()[1] == call.int_attribute("targets", 1), "it needs coefficients for each target");
  transform_rows(call, transform_of(call), 0, y);
  return y.as(DType::f32);
}

/// For each sample, how far f32 may move the difference of two scores.
std::vector<double> rounding_for(const Reals& x, std::vector<double> weights, std::vector<double> intercepts) {
  for (double& weight : weights) weight = std::abs(weight);
  for (double& intercept : intercepts) intercept = std::abs(intercept);
  const Reals sizes = affine(mapped(x, [](double value) { return std::abs(value); }), weights, intercepts, {});
  std::vector<double> rounding(x.shape()[0]);
  for (Index i = 0; i < std::ssize(rounding); ++i)
    rounding[i] = 2 * rounding_of_sum(x.shape()[1], std::ranges::max(sizes.row(i, sizes.shape()[1])));
  return rounding;
}

Outputs linear_classifier(const Call& call) {
  const Reals x = samples_of(call);
  const std::vector<double> weights = call.floats_attribute("coefficients");
  const std::vector<double> intercepts = call.floats_attribute("intercepts");
  const Transform transform = transform_of(call);
  const Reals raw = affine(x, weights, intercepts, call.sums());
  const bool is_binary = raw.shape()[1] == 1;
  Reals scores = is_binary ? with_first_class(raw, false) : raw;
  require(scores.shape()[1] == class_count(call), "it needs coefficients for each class");
  const Decisions decisions = best_classes(scores, rounding_for(x, weights, intercepts));
  if (is_binary && transform == Transform::none && reads_margin_as_probability(call))
    scores = with_first_class(raw, true);
  transform_rows(call, transform, 1, scores);
  return classified(call, decisions, scores);
}

/// No product, since its weights are attributes, which no device rounds or quantizes.
constexpr Description kLinear{
    .kind = Kind::reduction, .properties = kCancels | kAbsoluteError, .terms = terms::last_axis, .f16_since = kNoOpset};

constexpr Operator kMlLinearOperators[] = {
    {"LinearClassifier", linear_classifier, kLinear, 1,
     "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO classlabels_ints classlabels_strings coefficients intercepts "
     "multi_class"},
    {"LinearRegressor", linear_regressor, kLinear, 1,
     "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO coefficients intercepts targets"},
};

}  // namespace

Family ml_linear_operators() { return kMlLinearOperators; }

}  // namespace whydiff::exact
