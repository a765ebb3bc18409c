#pragma once

#include <vector>

#include "findings/finding.h"
#include "trace/spill.h"
#include "trace/truth.h"
#include "twins/twin.h"

namespace whydiff {

/// The twin's true tensors under the original's names, where they have the original's shape and kind.
Recording matching_tensors(const Twin& twin, const Truth& original, const Truth& converted);

struct TwinFault {
  /// The original's tensor in which it first shows.
  std::string tensor;
  Finding finding;
};

/// The places where a twin computes something else than its original, and no narrower type explains that. They are
/// faults even if the outputs still meet the requirement.
std::vector<TwinFault> find_twin_faults(const Twin& twin, Truth& original, const Truth& converted, Spill& spill);

}  // namespace whydiff
