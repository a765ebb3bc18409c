#pragma once

#include "findings/reproducer_results.h"
#include "reproducer/rig.h"

namespace whydiff {

/// Without paths and secrets.
BugReport::Setup setup_of(const Spec& spec);

BugReport bug_report_for(const Scene& scene, const Sighting& sighting);

}  // namespace whydiff
