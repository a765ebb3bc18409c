#pragma once

#include "findings/reproducer_results.h"
#include "reproducer/rig.h"

namespace whydiff {

/// reproduce.py, which needs only the runtime's Python package, and fails for as long as the fault is there.
std::string script_for(const Scene& scene, const Sighting& sighting);

/// report.md, for the runtime's maintainers. It holds no path of the user's.
std::string bug_report_for(const Scene& scene, const Sighting& sighting, const Reproducer& account);

}  // namespace whydiff
