#pragma once

#include "findings/facts/kernel.h"

namespace whydiff {

/// "step 7", or "steps 7 to 1,200".
inline std::string steps_text(const StepRange& steps) {
  return steps.first == steps.last ? "step " + with_commas(steps.first)
                                   : "steps " + with_commas(steps.first) + " to " + with_commas(steps.last);
}

}  // namespace whydiff
