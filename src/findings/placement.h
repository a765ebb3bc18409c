#pragma once

#include <vector>

#include "findings/report.h"

namespace whydiff {

/// Whether the runtime says that other devices did all of the work that the SPEC gave to the one that it names.
bool ran_elsewhere(const Identity& side);

/// How much of the model fell back from the named device, as a sentence. Empty if none did.
std::string fallback_text(const Identity& side);

/// What keeps a side from answering for the device and the precision that its SPEC names.
std::vector<Finding> placement_gaps(const Identity& side);

}  // namespace whydiff
