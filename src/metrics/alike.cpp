#include "metrics/alike.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include "metrics/extent.h"
#include "metrics/metrics.h"
#include "metrics/parts.h"
#include "metrics/requirement.h"

namespace whydiff {

bool same_extents(const Shape& a, const Shape& b) {
  Shape squeezed_a = a;
  Shape squeezed_b = b;
  std::erase(squeezed_a, 1);
  std::erase(squeezed_b, 1);
  return squeezed_a == squeezed_b;
}

std::optional<Metrics> measure_alike(const Tensor& reference, const Tensor& target) {
  if (!same_extents(reference.shape(), target.shape())) return std::nullopt;
  return measure(reference, target);
}

std::vector<Metrics> measure_by_scale(const Tensor& reference, const Tensor& target) {
  using metrics::kLargeShare;
  using metrics::kSmallShare;
  constexpr std::int64_t kLeastGroup = 16;
  if (!same_extents(reference.shape(), target.shape())) return {};
  std::vector<Metrics> groups{measure(reference, target)};
  if (!is_float(reference.dtype()) || groups[0].unequal_count == 0) return groups;
  const Tensor due = converted(reference, DType::f64);
  const double peak = peak_of(due);
  const auto is_small = [&](double value) { return value != 0 && std::abs(value) < kSmallShare * peak; };
  std::int64_t small = 0;
  std::int64_t middling = 0;
  for (const double value : due.values<double>()) {
    small += is_small(value) ? 1 : 0;
    middling += std::abs(value) >= kSmallShare * peak && std::abs(value) < kLargeShare * peak ? 1 : 0;
  }
  // With more between, they are only the middle of one distribution.
  if (small < kLeastGroup || small <= middling) return groups;
  const Tensor got = converted(target, DType::f64);
  Tensor small_due = Tensor::uninitialized(DType::f64, {small});
  Tensor small_got = Tensor::uninitialized(DType::f64, {small});
  for (std::int64_t i = 0, next = 0; i < due.size(); ++i) {
    if (!is_small(due.values<double>()[i])) continue;
    small_due.writable<double>()[next] = due.values<double>()[i];
    small_got.writable<double>()[next++] = got.values<double>()[i];
  }
  std::ranges::move(measure_by_scale(small_due, small_got), std::back_inserter(groups));
  return groups;
}

double level_between(const Tensor& reference, const Tensor& target) {
  const std::optional<Metrics> metrics = measure_alike(reference, target);
  return metrics ? error_level(*metrics) : HUGE_VAL;
}

double peak_of(const Tensor& tensor) { return extent_of(tensor).peak; }

}  // namespace whydiff
