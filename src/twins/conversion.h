#pragma once

#include "causes/replayed_side.h"
#include "trace/spill.h"
#include "twins/twin.h"

namespace whydiff {

/// What is wrong in the twin itself, and why its exact outputs miss the original's `goals`, if they do. No runtime is
/// involved, so the conversion is the cause.
std::vector<Finding> explain_conversion(const Twin& twin, Truth& original, const Truth& converted, const Names& goals,
                                        const Options& options, Spill& spill);

}  // namespace whydiff
