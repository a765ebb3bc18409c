#include "metrics/ascend.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "metrics/doubles.h"

namespace whydiff {
namespace {

constexpr std::int64_t kTask = 1 << 20;
constexpr double kNan = AscendMetrics::kMissing;
/// Ascend's constants: a smaller reference value has no relative error, and no probability is lower than the floor.
constexpr double kLeastDivisor = 0x1p-52;
constexpr double kProbabilityFloor = 0x1p-23;

/// Unlike std::max, it passes a NaN on, as NumPy does.
double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

/// Brings a side's values to [floor, 1]. A constant side keeps its value.
class Scaling {
 public:
  explicit Scaling(const SideStatistics& side) {
    if (!(side.min < side.max)) return;
    // Halving first keeps the widest range of doubles finite.
    half_min_ = side.min / 2;
    half_range_ = side.max / 2 - half_min_;
  }
  double operator()(double value) const { return std::max((value / 2 - half_min_) / half_range_, kProbabilityFloor); }

 private:
  double half_min_ = 0;
  double half_range_ = 0.5;
};

struct Totals {
  double relative = 0;
  double max_relative = 0;
  /// Of the scaled target p and reference q: Σp, Σq and Σp·ln(p/q).
  double target_mass = 0;
  double reference_mass = 0;
  double entropy = 0;
  /// Sums over the places with NaN or Inf, which decide what any sum that takes them in comes to.
  double wild_target = 0;
  double wild_reference = 0;
  double wild_error = 0;

  void merge(const Totals& later) {
    relative += later.relative;
    max_relative = larger(max_relative, later.max_relative);
    target_mass += later.target_mass;
    reference_mass += later.reference_mass;
    entropy += later.entropy;
    wild_target += later.wild_target;
    wild_reference += later.wild_reference;
    wild_error += later.wild_error;
  }
};

Totals total_range(const TensorReader& reference, const TensorReader& target, const Metrics& metrics,
                   std::int64_t begin, std::int64_t end) {
  const Scaling scale_reference(metrics.reference);
  const Scaling scale_target(metrics.target);
  Totals totals;
  visit_doubles(reference, target, begin, end, [&](std::int64_t, double expected, double got) {
    const double relative = std::abs(expected) > kLeastDivisor ? std::abs(got / expected - 1) : 0;
    totals.relative += relative;
    totals.max_relative = larger(totals.max_relative, relative);
    if (std::isfinite(expected) && std::isfinite(got)) {
      const double p = scale_target(got);
      const double q = scale_reference(expected);
      totals.target_mass += p;
      totals.reference_mass += q;
      totals.entropy += p * std::log(p / q);
    } else {
      totals.wild_target += std::isfinite(got) ? 0 : got;
      totals.wild_reference += std::isfinite(expected) ? 0 : expected;
      totals.wild_error += std::abs(got - expected);
    }
    return true;
  });
  return totals;
}

bool is_zero(const SideStatistics& side) {
  return side.min == 0 && side.max == 0 && side.nan_count == 0 && side.inf_count == 0;
}

AscendMetrics::Moments moments_of(const SideStatistics& side, double wild) {
  return wild == 0 ? AscendMetrics::Moments{side.mean, side.deviation} : AscendMetrics::Moments{wild, kNan};
}

}  // namespace

AscendMetrics measure_for_ascend(const TensorReader& reference, const TensorReader& target, const Metrics& metrics) {
  if (metrics.count == 0) return {};
  std::vector<Totals> parts((metrics.count + kTask - 1) / kTask);
  parallel_for(std::ssize(parts), [&](std::int64_t task) {
    parts[task] = total_range(reference, target, metrics, task * kTask, std::min((task + 1) * kTask, metrics.count));
  });
  Totals totals;
  for (const Totals& part : parts) totals.merge(part);

  const double wild = totals.wild_error;
  const bool one_side_is_zero = is_zero(metrics.reference) != is_zero(metrics.target);
  const double divergence = totals.entropy / totals.target_mass + std::log(totals.reference_mass / totals.target_mass);
  return {
      .cosine = metrics.count == 1              ? 1
                : one_side_is_zero || wild != 0 ? kNan
                                                : metrics.cosine,
      .max_abs = metrics.max_abs + wild,
      .accumulated_relative = totals.relative,
      .relative_l2 = is_zero(metrics.reference)   ? 0
                     : totals.wild_reference != 0 ? kNan
                                                  : metrics.relative_l2 + wild,
      .kl_divergence = wild != 0 ? kNan : std::max(divergence, 0.0),
      .sides = {{moments_of(metrics.target, totals.wild_target), moments_of(metrics.reference, totals.wild_reference)}},
      .mean_abs = metrics.mean_abs + wild,
      .rms = metrics.rms + wild,
      .max_relative = totals.max_relative,
      .mean_relative = totals.relative / metrics.count,
  };
}

}  // namespace whydiff
