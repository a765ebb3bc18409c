#pragma once

#include <cstdint>
#include <vector>

#include "metrics/sums.h"

namespace whydiff::metrics {

/// The few places where two tensors differ most. Places must be offered in order of position.
class WorstPlaces {
 public:
  /// The error that a later place must exceed to be kept. A non-finite mismatch counts as an infinite error.
  Wide threshold() const;
  /// Ignores a place where the values are equal, or both NaN.
  void offer(std::int64_t position, Wide expected, Wide got);
  void merge(const WorstPlaces& later);
  std::vector<Difference> differences(const Shape& shape) const;

 private:
  struct Place {
    Wide error;
    std::int64_t position;
    double expected;
    double got;
  };

  void keep(const Place& place);

  std::vector<Place> places_;
};

}  // namespace whydiff::metrics
