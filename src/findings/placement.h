#pragma once

#include <optional>
#include <vector>

#include "findings/facts/judge.h"
#include "findings/report.h"

namespace whydiff {

/// Whether the runtime says that other devices did all of the work that the SPEC gave to the one that it names.
bool ran_elsewhere(const Identity& side);

/// Of the nodes, where the named device ran this share of them. A few never round to none, nor most to all.
int fallen_percent(double share);

// What keeps a side from answering for the device, and for the precision, that its SPEC names.
std::optional<judge_facts::DeviceUnused> unused_device(const Identity& side);
std::optional<judge_facts::PrecisionIgnored> ignored_precision(const Identity& side);

/// Adds those two as gaps, unless the findings have them already.
void add_placement_gaps(const Identity& side, std::vector<Finding>& findings);

}  // namespace whydiff
