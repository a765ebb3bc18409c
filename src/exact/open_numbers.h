#pragma once

// Open points that several operators share.

#include "exact/call.h"

namespace whydiff::exact {

/// As the first output, the greatest or least of several values. Whether a NaN among them wins depends on the order of
/// the comparisons, so any value is legal where it did.
Value extremes(const Call& call, const Reals& y);

/// Real results as the first output, in the first input's type. The specification does not say how they become
/// integers, so that is an open point, and those that do not fit are undefined.
Value in_input_type(const Call& call, const Reals& y);

}  // namespace whydiff::exact
