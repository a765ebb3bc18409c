#pragma once

#include "diagnose/examination.h"

namespace whydiff {

/// The overflows and underflows that make an output fail, each tried alone in an exact run. Harmless ones are left out.
std::vector<Finding> find_range_faults(Examination& examination);

}  // namespace whydiff
