#pragma once

#include <string>

#include "core/statistics.h"
#include "metrics/requirement.h"
#include "render/wording/wording.h"

namespace whydiff {

/// The error in a few words: "relative L2 0.31, cosine 0.95".
std::string error_text(const Metrics& metrics);

/// "cosine at least 0.99, relative L2 error at most 0.05".
std::string requirement_text(const Requirement& requirement);

/// "relative L2 1 in [0:100, 4:84]", with the box as NumPy would select it.
std::string part_text(const Part& part);
Evidence part_evidence(const Part& part);

}  // namespace whydiff
