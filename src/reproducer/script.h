#pragma once

#include "reproducer/rig.h"

namespace whydiff {

/// reproduce.py, which needs only the runtime's Python package, and fails for as long as the fault is there.
std::string script_for(const Scene& scene, const Sighting& sighting);

}  // namespace whydiff
