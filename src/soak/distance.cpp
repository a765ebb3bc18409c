#include "soak/distance.h"

#include "diagnose/recording.h"
#include "metrics/metrics.h"

namespace whydiff {

double distance(const Tensor& a, const Tensor& b) {
  const std::optional<Metrics> metrics = measure_alike(a, b);
  if (!metrics || metrics->non_finite_mismatches > 0) return HUGE_VAL;
  // Large integers may differ and still be the same double.
  return metrics->unequal_count > 0 && metrics->max_abs == 0 ? 1 : metrics->max_abs;
}

double rms_of(const Tensor& tensor) {
  const SideStatistics statistics = measure(tensor, tensor).reference;
  const double rms = std::hypot(statistics.mean, statistics.deviation);
  return std::isfinite(rms) ? rms : 0;
}

std::vector<std::int64_t> places_beyond(const Tensor& expected, const Tensor& got, const ledger::Allowance& allowance) {
  const Tensor wide_expected = converted(expected, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  const auto wanted = wide_expected.values<double>();
  const auto found = wide_got.values<double>();
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
    if (!ledger::is_near(wanted[i], found[i], allowance.rounding_at(wanted[i]))) places.push_back(i);
  }
  return places;
}

}  // namespace whydiff
