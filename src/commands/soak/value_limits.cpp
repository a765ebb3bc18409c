#include "commands/soak/value_limits.h"

#include "core/recording.h"
#include "metrics/alike.h"

namespace whydiff {

std::vector<std::int64_t> places_beyond(const Tensor& expected, const Tensor& got, const ValueLimits& tolerance) {
  const Tensor wide_expected = converted(expected, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  const auto wanted = wide_expected.values<double>();
  const auto found = wide_got.values<double>();
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
    if (!ledger::is_near(wanted[i], found[i], tolerance.at(i).rounding)) places.push_back(i);
  }
  return places;
}

bool is_rounding_of(const Tensor& expected, const Tensor& got, const ValueLimits& tolerance) {
  return same_extents(expected.shape(), got.shape()) &&
         std::ssize(places_beyond(expected, got, tolerance)) <= tolerance.allowance.mismatch * expected.size();
}

bool can_be_told_apart(const Tensor& a, const ValueLimits& of_a, const Tensor& b, const ValueLimits& of_b) {
  if (!same_extents(a.shape(), b.shape())) return true;
  if (identical(a, b)) return false;
  // Large integers may differ and still be the same double.
  if (!is_float(a.dtype()) && a.dtype() == b.dtype() && a.shape() == b.shape()) return true;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const double sameness = std::max(of_a.at(i).sameness, of_b.at(i).sameness);
    if (!ledger::is_near(a.at(i), b.at(i), ledger::kSeparation * sameness)) return true;
  }
  return false;
}

}  // namespace whydiff
