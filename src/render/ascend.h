#pragma once

#include <string>

#include "core/ascend_results.h"

namespace whydiff {

/// The content of advisor_summary.txt.
std::string render_advisor_summary(const AscendAdvice& ascend);

}  // namespace whydiff
