#pragma once

#include "findings/doctor_results.h"

namespace whydiff {

/// For people. `name_of` is for scripts.
constexpr const char* health_text(Health health) {
  constexpr const char* kTexts[] = {"works",         "broken",     "no device",
                                    "not installed", "not tested", "hidden by the loader"};
  return kTexts[static_cast<int>(health)];
}

}  // namespace whydiff
