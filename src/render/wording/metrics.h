#pragma once

#include <string>

#include "core/statistics.h"
#include "render/wording/wording.h"

namespace whydiff {

/// The error in a few words: "relative L2 0.31, cosine 0.95".
std::string error_text(const Metrics& metrics);

/// "relative L2 1 in [0:100, 4:84]", with the box as NumPy would select it.
std::string part_text(const Part& part);
Evidence part_evidence(const Part& part);

}  // namespace whydiff
