#include "metrics/worst.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace whydiff::metrics {
namespace {

/// Enough to show a pattern, and few enough for one screen.
constexpr std::size_t kPlaces = 5;

/// So that the same places tie in any block.
Wide as_vectors_round(const Wide& error) {
  const auto rounded = static_cast<double>(error);
  return std::isinf(rounded) ? error : rounded;
}

}  // namespace

Wide WorstPlaces::threshold() const { return places_.size() < kPlaces ? 0 : places_.back().error; }

void WorstPlaces::offer(std::int64_t position, Wide expected, Wide got) {
  if (expected == got || (expected.is_nan() && got.is_nan())) return;
  const bool finite = expected.is_finite() && got.is_finite();
  keep({finite ? as_vectors_round(abs(got - expected)) : HUGE_VAL, position, static_cast<double>(expected),
        static_cast<double>(got)});
}

void WorstPlaces::merge(const WorstPlaces& later) {
  for (const Place& place : later.places_) keep(place);
}

void WorstPlaces::keep(const Place& place) {
  if (place.error <= threshold()) return;
  places_.reserve(kPlaces);
  if (places_.size() == kPlaces) places_.pop_back();
  places_.insert(std::ranges::upper_bound(places_, place.error, std::greater(), &Place::error), place);
}

std::vector<Difference> WorstPlaces::differences(const Shape& shape) const {
  std::vector<Difference> result;
  result.reserve(places_.size());
  for (const Place& place : places_)
    result.push_back({coordinates_of(place.position, shape), place.expected, place.got});
  return result;
}

}  // namespace whydiff::metrics
