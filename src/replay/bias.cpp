#include "replay/bias.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/thresholds.h"
#include "exact/traits.h"
#include "replay/lost_term.h"
#include "replay/regression.h"
#include "replay/typical_noise.h"

namespace whydiff {
namespace {

/// Fewer different values show no shape.
constexpr std::size_t kLeastValuesForShape = 32;
/// The standard deviation of two roundings, in roundoffs: a row's statistic, and its reciprocal.
constexpr double kRowRounding = 0.6;
/// In roundoffs, the mean gain of one cut toward zero.
constexpr double kGainOfCut = 0.75;
/// More than a kernel has, apart from those in its sums, which are simulated.
constexpr double kMostCuts = 4;
/// Noise moves each value as far as rounding can, so twice its effect is about five standard deviations.
constexpr double kBeyondNoise = 2;
/// For sums that are cut: a kernel may start its sum from the bias, or take the terms in a worse order.
constexpr double kBeyondDrift = 3;
/// Of the squared error. Chance gives less to a shape that was fitted, and so do narrow sums whose rows round alike.
constexpr double kLeastShare = 0.25;
/// A term or a bias is lost whole, or not at all.
constexpr double kMostlyLost = 0.5;
/// Large enough to stand out from float64's rounding, and small enough to act in proportion.
constexpr double kProbingGain = 0.05;
/// Each costs a run of the whole step.
constexpr std::size_t kMostInnerNodes = 160;
constexpr std::size_t kScreeningRuns = 3;

/// One rounded constant, such as a mean's 1/N, gives a gain of up to this. Less is no fault.
double least_gain(const Expectation& expectation) {
  const Arithmetic& arithmetic = expectation.scenario().arithmetic;
  // The rounding of a product's float weights is simulated exactly.
  const bool has_rough_weights = (arithmetic.device.weights == Number::i8) == expectation.work().multiplies;
  // A cut is up to twice a rounding, and goes the other way in a divisor that became a factor.
  const double of_weights = roundoff_of(arithmetic.device.weights) * (arithmetic.weight_grid.cuts ? 4 : 1);
  return std::max({arithmetic.roundoff_of(expectation.type()), roundoff_of(arithmetic.device.operands),
                   arithmetic.narrowing.roundoff(), has_rough_weights ? of_weights : 0,
                   arithmetic.stores_integers() ? roundoff_of(Number::i8) : 0});
}

bool cuts(const Expectation& expectation) {
  return expectation.scenario().arithmetic.device.rounding == Rounding::toward_zero;
}

bool has_narrow_sums(const Expectation& expectation) {
  return roundoff_of(expectation.scenario().arithmetic.device.accumulator) > kLeastRoundoff &&
         expectation.work().terms > 1;
}

/// What rows give by chance, each with its own rounded statistic, or what cuts that cannot be simulated give.
double legal_gain(const Expectation& expectation, double cut_count) {
  const double rows = std::max(1.0, static_cast<double>(expectation.value().size()) / expectation.work().terms);
  const double of_rows = expectation.work().normalizes ? kSignificant * kRowRounding / std::sqrt(rows) : 0;
  return std::max(of_rows, cut_count * kGainOfCut) * least_gain(expectation);
}

class BiasSearch {
 public:
  BiasSearch(const Expectation& expectation, std::span<const double> errors)
      : expectation_(expectation),
        values_(expectation.value().values<double>()),
        errors_(errors),
        regression_(values_, errors),
        scale_(rms_of(values_)),
        floor_(std::max(least_gain(expectation) * scale_, format_of(expectation.storage()).smallest_subnormal)) {
    // The rounding of integer weights and biases is not always known, and such errors add up like a bias.
    // So does a zero point that is scaled and rounded by itself.
    if (expectation.scenario().arithmetic.stores_integers() || traits::dequantizes(expectation.last()))
      floor_ = std::max(floor_, rms_of(expectation.budget()));
  }

  std::optional<Bias> find() {
    if (regression_.count() < kLeastValuesForShape) return std::nullopt;
    consider({Bias::Kind::gain}, values_, std::max(floor_, legal_gain(expectation_, count_cuts()) * scale_));
    // What is left of such a gain would pass for an offset or a term.
    if (!best_ && cuts(expectation_)) regression_.set_aside(values_);
    consider({Bias::Kind::offset}, std::vector<double>(values_.size(), 1), floor_);
    if (rms_of(errors_) > floor_) consider_terms();
    if (expectation_.work().arithmetic.size() > 1) consider_inner_gains();
    return best_;
  }

 private:
  /// `floor` is the least RMS that the shape must have in the error.
  void consider(Bias bias, std::span<const double> shape, double floor, double least_slope = 0) {
    const Regression::Slope slope = regression_.slope_on(shape);
    const double size = std::abs(slope.value);
    if (std::abs(slope.significance()) < kSignificant || size < least_slope || !(size * rms_of(shape) > floor)) return;
    // A shape that was fitted to the error must do clearly better than one that was not.
    if (best_ && 1 - slope.share > (1 - best_->share) / (bias.kind == best_->kind ? 1 : 2)) return;
    // A polynomial or a table errs in long waves, some of which look like a bias.
    if (expectation_.work().approximates && !bias.node && slope.share < 0.5) return;
    if (slope.share < kLeastShare && least_slope == 0 && has_narrow_sums(expectation_)) return;
    if (size <= legal_slope(shape, slope.value)) return;
    bias.size = bias.kind == Bias::Kind::term ? size * rms_of(shape) / scale_ : slope.value;
    bias.standard_errors = std::abs(slope.significance());
    bias.share = slope.share;
    best_ = bias;
  }

  const std::vector<std::vector<double>>& noise() {
    const bool knows_weights =
        expectation_.work().arithmetic.size() <= 1 && (!cuts(expectation_) || expectation_.work().multiplies);
    while (noise_.size() < kCarefulRuns)
      noise_.push_back(expectation_.noisy_change({.seed = noise_.size(), .spares_weights = knows_weights}));
    return noise_;
  }

  /// One rounded value can move many results together, and so can a drift.
  double legal_slope(std::span<const double> shape, double sign) {
    double squares = 0;
    for (const std::vector<double>& change : noise()) squares += std::pow(regression_.slope_of(change, shape), 2);
    double drift = 0;
    const bool may_drift_either_way = !cuts(expectation_);
    for (const std::vector<double>& change : expectation_.drifts()) {
      const double slope = regression_.slope_of(change, shape);
      if (may_drift_either_way || slope * sign > 0) drift = std::max(drift, std::abs(slope));
    }
    return kBeyondNoise * std::sqrt(squares / kCarefulRuns) +
           (may_drift_either_way ? kBeyondNoise : kBeyondDrift) * drift;
  }

  /// Each cut toward zero scatters the values as it shrinks them, so the scatter tells how many there were.
  double count_cuts() const {
    if (!cuts(expectation_)) return 0;
    const Tensor stored = expectation_.biased_value();
    std::vector<double> last_cut(values_.size());
    std::vector<double> all_cuts(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      last_cut[i] = std::isfinite(errors_[i]) ? stored.values<double>()[i] - values_[i] : NAN;
      all_cuts[i] = errors_[i] + last_cut[i];
    }
    const double count = std::pow(scatter_of(values_, all_cuts) / scatter_of(values_, last_cut), 2);
    return count < kMostCuts ? count : kMostCuts;
  }

  /// Rounding makes outer products too: that of one large input, or of sums whose terms are the same in each row.
  double legal_product() {
    double most = 0;
    const auto add = [&](const std::vector<double>& change, double margin) {
      if (change.empty()) return;
      for (const OuterProduct& product : outer_products_in(change, expectation_.value().shape()))
        most = std::max(most, margin * rms_of(product.values));
    };
    add(noise().front(), 1);
    for (const std::vector<double>& change : expectation_.drifts()) add(change, kBeyondNoise);
    return most;
  }

  /// A true term of the sum owes nothing to the error, so it can be told from far larger scatter.
  void consider_term_like(const OuterProduct& product) {
    for (std::size_t input = 0; input < expectation_.inputs().size(); ++input) {
      const Tensor& factor = expectation_.inputs()[input];
      const auto axis = traits::output_channel_axis(expectation_.last(), input, std::ssize(factor.shape()));
      if (!axis || !is_float(factor.dtype()) || factor.shape()[*axis] != std::ssize(product.across)) continue;
      const std::vector<double> loss =
          expectation_.change_with_input(input, without_likeliest_term(factor, *axis, product.across));
      if (!loss.empty()) consider({Bias::Kind::term}, loss, floor_, kMostlyLost);
    }
  }

  void consider_terms() {
    if (expectation_.work().multiplies) {
      const std::vector<OuterProduct> products = outer_products_in(errors_, expectation_.value().shape());
      const double floor = products.empty() ? 0 : std::max(floor_, legal_product());
      for (const OuterProduct& product : products) {
        if (regression_.slope_on(product.values).share > kLeastShare)
          consider({.kind = Bias::Kind::term, .is_fitted = true}, product.values, floor);
        consider_term_like(product);
      }
    }
    const bool sums_slices = expectation_.work().terms > 1 && !expectation_.work().normalizes;
    for (const Tensor& input : expectation_.inputs()) {
      if (sums_slices) {
        visit_slices(input, expectation_.value().size(),
                     [&](auto slice) { consider({Bias::Kind::term}, slice, floor_); });
      }
      visit_broadcasts(input, expectation_.value().shape(),
                       [&](auto bias) { consider({Bias::Kind::term}, bias, floor_, kMostlyLost); });
    }
  }

  /// A gain deep inside a step reaches its result in a shape of its own.
  void consider_inner_gains() {
    const NodeList& nodes = expectation_.work().arithmetic;
    if (nodes.size() > kMostInnerNodes || (nodes.size() > kScreeningRuns && !resembles_gains_at(nodes))) return;
    for (const std::size_t node : nodes) {
      std::vector<double> shape = expectation_.change_with_gains({{node, kProbingGain}});
      for (double& change : shape) change /= kProbingGain;
      if (shape.empty()) continue;
      consider({.kind = Bias::Kind::gain, .node = node}, shape, floor_ / 2,
               thresholds::kWrongScore * least_gain(expectation_));
    }
  }

  /// Tries all of the nodes at once, each up or down by chance.
  bool resembles_gains_at(const NodeList& nodes) const {
    std::minstd_rand random(nodes.size());
    for (std::size_t run = 0; run < kScreeningRuns; ++run) {
      std::map<std::size_t, double> gains;
      for (const std::size_t node : nodes) gains[node] = (random() % 2 == 0 ? 1 : -1) * kProbingGain / 8;
      const std::vector<double> shape = expectation_.change_with_gains(gains);
      if (!shape.empty() && std::abs(regression_.slope_on(shape).significance()) > kSignificant / 2) return true;
    }
    return false;
  }

  const Expectation& expectation_;
  std::span<const double> values_;
  std::span<const double> errors_;
  Regression regression_;
  double scale_;
  double floor_;
  std::vector<std::vector<double>> noise_;
  std::optional<Bias> best_;
};

}  // namespace

bool has_shape_test(const Expectation& expectation) {
  return is_float(expectation.type()) && !expectation.work().has_steps && least_gain(expectation) > kLeastRoundoff &&
         expectation.value().size() >= kLeastValuesForShape;
}

std::optional<Bias> find_bias(const Expectation& expectation, std::span<const double> errors) {
  return BiasSearch(expectation, errors).find();
}

std::optional<double> least_gain_seen(const Expectation& expectation) {
  if (!is_float(expectation.type()) || expectation.work().arithmetic.empty()) return std::nullopt;
  const double rms = expectation.extent().rms;
  const std::optional<OwnBudget> own = expectation.awaits_noise() ? expectation.plain_budget() : std::nullopt;
  const double budget = own ? own->of(rms) / rms + expectation.weight_of_noise() * typical_noise(expectation)
                            : rms_of(expectation.budget()) / rms;
  if (!std::isfinite(budget)) return std::nullopt;
  if (!has_shape_test(expectation) || has_narrow_sums(expectation)) return thresholds::kWrongScore * budget;
  const bool is_simulated =
      expectation.work().arithmetic.size() == 1 && !expectation.scenario().arithmetic.stores_integers();
  return std::min(thresholds::kWrongScore * budget,
                  std::max({least_gain(expectation), is_simulated ? 0 : budget,
                            legal_gain(expectation, cuts(expectation) ? kMostCuts : 0)}));
}

}  // namespace whydiff
