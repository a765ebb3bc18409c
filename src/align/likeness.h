#pragma once

#include <cmath>
#include <vector>

#include "formats/arrangement.h"

namespace whydiff::align {

/// How near one tensor's values are to another's. Places where both hold a mask, or either is not finite, do not count.
struct Likeness {
  /// Relative L2.
  double distance = HUGE_VAL;
  /// The sine of the angle between them, each less its mean. A wrong gain or offset does not change it.
  double angle = 1;
  /// The multiple of the known tensor that comes nearest.
  double factor = 0;
};

Likeness likeness_of(const std::vector<double>& values, const std::vector<double>& known);
/// Over all values, a block at a time. The two have as many.
Likeness likeness_of(const TensorReader& values, const TensorReader& known);

/// A few values, at places that depend only on how many there are.
std::vector<double> glimpse(const TensorReader& buffer, const formats::Arrangement& arrangement);

}  // namespace whydiff::align
