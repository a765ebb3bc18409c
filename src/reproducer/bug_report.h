#pragma once

#include "findings/reproducer_results.h"
#include "reproducer/rig.h"

namespace whydiff {

BugReport bug_report_for(const Scene& scene, const Sighting& sighting);

}  // namespace whydiff
