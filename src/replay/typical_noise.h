#pragma once

#include "replay/expectation.h"

// What the rounding of a lone operator's inputs does to its result as a whole, at far less than the cost of a noisy
// run. It tells how small a fault would have been seen, and judges nothing.

namespace whydiff {

bool has_typical_noise(const Expectation& expectation);
/// The RMS of the change, as a share of the result's. Only if has_typical_noise.
double typical_noise(const Expectation& expectation);

}  // namespace whydiff
