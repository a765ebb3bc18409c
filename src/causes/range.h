#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

struct RangeFaults {
  std::vector<Finding> findings;
  /// The goals that fail through further overflows, which the first finding only lists.
  Names spoiled;
};

/// The overflows and underflows that make an output fail, each tried alone in an exact run. Harmless ones are left out.
RangeFaults find_range_faults(ReplayedSide& replayed);

}  // namespace whydiff
