#include "metrics/alike.h"

#include <cmath>
#include "metrics/extent.h"
#include "metrics/metrics.h"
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

double level_between(const Tensor& reference, const Tensor& target) {
  const std::optional<Metrics> metrics = measure_alike(reference, target);
  return metrics ? error_level(*metrics) : HUGE_VAL;
}

double peak_of(const Tensor& tensor) { return extent_of(tensor).peak; }

}  // namespace whydiff
