#pragma once

#include <vector>

#include "core/report.h"

namespace whydiff {

/// What keeps a side from answering for the device and the precision that its SPEC names.
std::vector<Finding> placement_gaps(const Identity& side);

}  // namespace whydiff
