#pragma once

#include <vector>

#include "commands/doctor/hardware.h"
#include "commands/doctor/probe.h"

namespace whydiff {

/// Whether the driver has nothing to run on: it lists no device, or refuses to as its hardware is absent or locked.
bool is_idle(const DriverProbe& probe, const Hardware& hardware);

/// A finding for each step that failed and each driver that is idle, or one that says that there is no driver.
std::vector<Finding> judge_drivers(const OpenclRegistry& registry, const std::vector<DriverProbe>& probes,
                                   const Hardware& hardware, double timeout);

Finding conflict_finding(const Conflict& conflict);

}  // namespace whydiff
