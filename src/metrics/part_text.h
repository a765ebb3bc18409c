#pragma once

#include <string>

#include "core/statistics.h"

namespace whydiff {

/// "relative L2 1 in [0:100, 4:84]", with the box as NumPy would select it.
std::string part_text(const Part& part);

}  // namespace whydiff
