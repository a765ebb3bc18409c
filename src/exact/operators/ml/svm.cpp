// Support vector machines. The specification names their attributes, and LIBSVM (Chang and Lin, 2011) defines them.

#include <algorithm>

#include "core/cancel.h"
#include "exact/open.h"
#include "exact/operators/ml/families.h"
#include "exact/operators/ml/scores.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// LIBSVM keeps the probability of one class against another this far from 0 and 1.
constexpr double kLeastProbability = 1e-7;
/// It stops coupling them at this residual, divided by the number of classes, or after this many sweeps.
constexpr double kCouplingTolerance = 0.005;
constexpr Index kMostSweeps = 100;
/// Scores in f32 move a residual by less than this share of that tolerance.
constexpr double kResidualNoise = 1e-3;

/// The kernel of each sample with each of `count` support vectors.
Reals kernels_of(const Call& call, const Reals& x, Index count) {
  const Index features = x.shape()[1];
  const std::vector<double> vectors = call.floats_attribute("support_vectors");
  require(features > 0 && std::ssize(vectors) % features == 0 && std::ssize(vectors) / features == count,
          "its support vectors do not match its input");
  const std::string_view kernel = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = call.floats_attribute("kernel_params");
  parameters.resize(3);
  const auto between = [&, gamma = parameters[0]](std::span<const double> a, std::span<const double> b) {
    if (kernel == "RBF") {
      RunningSum distance(call.sums());
      for (Index i = 0; i < features; ++i) distance.add((a[i] - b[i]) * (a[i] - b[i]));
      return std::exp(-gamma * distance.total());
    }
    const double product = dot_product(a, b, call.sums());
    if (kernel == "LINEAR") return product;
    const double shifted = gamma * product + parameters[1];
    return kernel == "POLY" ? std::pow(shifted, parameters[2]) : std::tanh(shifted);
  };
  Reals kernels = Reals::uninitialized({x.shape()[0], count});
  in_ranges(kernels.size(), features, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i)
      kernels[i] = between(x.row(i / count, features), std::span(vectors).subspan(i % count * features, features));
  });
  return kernels;
}

/// A weighted sum of kernels, whose sign decides.
class Margin {
 public:
  Margin(const Sums& sums, double rho) : sum_(sums), rho_(rho), size_(std::abs(rho)) {}

  void add(std::span<const double> weights, std::span<const double> kernels, Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      sum_.add(weights[i] * kernels[i]);
      size_ += std::abs(weights[i] * kernels[i]);
    }
    terms_ += last - first;
  }
  double value() const { return sum_.total() + rho_; }
  bool is_close() const { return !(std::abs(value()) > rounding_of_sum(terms_, size_)); }

 private:
  RunningSum sum_;
  double rho_;
  double size_;
  Index terms_ = 0;
};

Outputs svm_regressor(const Call& call) {
  const Reals x = samples_of(call);
  const Index supports = call.int_attribute("n_supports", 0);
  const Reals kernels = supports == 0 ? x : kernels_of(call, x, supports);
  const Index count = kernels.shape()[1];
  const std::vector<double> weights = call.floats_attribute("coefficients");
  const std::vector<double> rho = call.floats_attribute("rho");
  require(std::ssize(weights) == count && rho.size() == 1, "it needs one rho, and a coefficient for each vector");
  const bool gives_sign = call.flag("one_class");
  Reals y = Reals::uninitialized({x.shape()[0], 1});
  Integers is_close = Integers::zeros(y.shape());
  for (Index i = 0; i < y.size(); ++i) {
    Margin margin(call.sums(), rho[0]);
    margin.add(weights, kernels.row(i, count), 0, count);
    y[i] = !gives_sign ? margin.value() : margin.value() > 0 ? 1 : -1;
    is_close[i] = gives_sign && margin.is_close() ? 1 : 0;
  }
  report_undefined(call, 0, is_close.tensor(), "rounding decides the side of a sample");
  transform_rows(call, transform_of(call), 0, y);
  return y.as(DType::f32);
}

/// One margin for each sample and pair of classes. Each pair gives a vote to its first class if that is positive.
Reals pairwise_margins(const Call& call, const Reals& x, Index classes, Decisions& decisions) {
  const Shape counts = call.ints_attribute("vectors_per_class", {});
  if (counts.empty()) throw Unsupported("SVMClassifier without support vectors is not implemented");
  require(std::ssize(counts) == classes, "vectors_per_class must have an entry for each class");
  Shape starts{0};
  for (const Index count : counts) {
    require(count >= 0 && count <= INT32_MAX, "vectors_per_class is out of range");
    starts.push_back(starts.back() + count);
  }
  const Index total = starts.back();
  const Reals kernels = kernels_of(call, x, total);
  const std::vector<double> weights = call.floats_attribute("coefficients");
  const std::vector<double> rho = call.floats_attribute("rho");
  require(std::ssize(weights) == (classes - 1) * total && std::ssize(rho) == classes * (classes - 1) / 2,
          "it needs a rho and coefficients for each pair of classes");
  Reals margins = Reals::uninitialized({x.shape()[0], std::ssize(rho)});
  for (Index sample = 0; sample < x.shape()[0]; ++sample) {
    stop_if_cancelled();
    Shape votes(classes);
    for (Index a = 0, pair = 0; a < classes; ++a) {
      for (Index b = a + 1; b < classes; ++b, ++pair) {
        Margin margin(call.sums(), rho[pair]);
        margin.add(std::span(weights).subspan((b - 1) * total), kernels.row(sample, total), starts[a], starts[a + 1]);
        margin.add(std::span(weights).subspan(a * total), kernels.row(sample, total), starts[b], starts[b + 1]);
        margins[sample * std::ssize(rho) + pair] = margin.value();
        ++votes[margin.value() > 0 ? a : b];
        if (margin.is_close()) decisions.is_close[sample] = 1;
      }
    }
    decisions.classes[sample] = std::ranges::max_element(votes) - votes.begin();
  }
  return margins;
}

/// Finds the probabilities p with sum 1 that make pᵀQp least (Wu, Lin and Weng, 2004), one coordinate at a time.
/// Gives whether rounding can change the number of sweeps.
bool couple(const Reals& q, double tolerance, std::span<double> p) {
  const Index classes = std::ssize(p);
  std::ranges::fill(p, 1 / static_cast<double>(classes));
  const auto residual = [&](Index of) {
    double form = 0;
    for (Index i = 0; i < classes; ++i) form += p[i] * dot_product(q.row(i, classes), p, {});
    return form - dot_product(q.row(of, classes), p, {});
  };
  for (Index sweep = 0; sweep < std::max(kMostSweeps, classes); ++sweep) {
    stop_if_cancelled();
    double largest = 0;
    for (Index i = 0; i < classes; ++i) largest = larger(largest, std::abs(residual(i)));
    if (!(largest > (1 + kResidualNoise) * tolerance)) return !(largest <= (1 - kResidualNoise) * tolerance);
    for (Index i = 0; i < classes; ++i) {
      const double step = residual(i) / q[i * classes + i];
      p[i] += step;
      for (double& probability : p) probability /= 1 + step;
    }
  }
  return false;
}

Reals probabilities_from(const Call& call, const Reals& margins, Index classes) {
  const std::vector<double> slopes = call.floats_attribute("prob_a");
  const std::vector<double> offsets = call.floats_attribute("prob_b");
  const Index pairs = margins.shape()[1];
  require(std::ssize(slopes) == pairs && std::ssize(offsets) == pairs, "prob_a and prob_b need an entry for each pair");
  const bool converges =
      open_answer(call, {"how far an SVM's probabilities are refined", {"as far as LIBSVM goes", "fully"}}) == 1;
  const double tolerance = converges ? 0 : kCouplingTolerance / static_cast<double>(classes);
  Reals y = Reals::uninitialized({margins.shape()[0], classes});
  Integers is_close = Integers::zeros(y.shape());
  for (Index sample = 0; sample < margins.shape()[0]; ++sample) {
    Reals q = Reals::zeros({classes, classes});
    for (Index a = 0, pair = 0; a < classes; ++a) {
      for (Index b = a + 1; b < classes; ++b, ++pair) {
        const double odds = margins[sample * pairs + pair] * slopes[pair] + offsets[pair];
        const double a_wins = clamped(sigmoid(-odds), kLeastProbability, 1 - kLeastProbability);
        q[a * classes + a] += (1 - a_wins) * (1 - a_wins);
        q[b * classes + b] += a_wins * a_wins;
        q[a * classes + b] = q[b * classes + a] = -a_wins * (1 - a_wins);
      }
    }
    if (couple(q, tolerance, y.row(sample, classes))) std::ranges::fill(is_close.row(sample, classes), 1);
  }
  report_undefined(call, 1, is_close.tensor(), "rounding decides how far an SVM's probabilities are refined");
  return y;
}

Outputs svm_classifier(const Call& call) {
  const Reals x = samples_of(call);
  const Index classes = class_count(call);
  Decisions decisions(x.shape()[0]);
  Reals scores = pairwise_margins(call, x, classes, decisions);
  if (!call.floats_attribute("prob_a").empty()) {
    scores = probabilities_from(call, scores, classes);
  } else if (classes == 2) {
    scores = with_first_class(scores, false);
  }
  transform_rows(call, transform_of(call), 1, scores);
  return classified(call, decisions, scores);
}

double vectors_and_features(const terms::Use& use) {
  const auto* weights = use.node.find<std::vector<double>>("coefficients");
  return terms::last_axis(use) + static_cast<double>(weights == nullptr ? 0 : weights->size());
}

constexpr Description kMachine{.kind = Kind::reduction,
                               .properties = kCancels | kAbsoluteError,
                               .terms = vectors_and_features,
                               .f16_since = kNoOpset};

constexpr Operator kMlSvmOperators[] = {
    {"SVMClassifier", svm_classifier, kMachine, 1,
     "kernel_type:LINEAR|POLY|RBF|SIGMOID post_transform:NONE|SOFTMAX|LOGISTIC classlabels_ints classlabels_strings "
     "coefficients kernel_params prob_a prob_b rho support_vectors vectors_per_class"},
    {"SVMRegressor", svm_regressor, kMachine, 1,
     "kernel_type:LINEAR|POLY|RBF|SIGMOID post_transform:NONE|SOFTMAX|LOGISTIC one_class:flag coefficients "
     "kernel_params n_supports rho support_vectors"},
};

}  // namespace

Family ml_svm_operators() { return kMlSvmOperators; }

}  // namespace whydiff::exact
