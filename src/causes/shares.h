#pragma once

#include <functional>

#include "findings/finding.h"
#include "findings/share.h"
#include "trace/truth.h"

namespace whydiff {

/// Each is a run of the model.
constexpr int kMostShareRuns = 48;

/// The places that cost the goals most, found by putting ever smaller groups of their errors into exact runs.
/// Integer goals change in steps, so the nearest float tensors before them are measured instead.
std::vector<Share> largest_shares(Truth& truth, const Alterations& errors, const Names& goals);

/// Gives each share its nodes, and points the finding at the largest. render/wording/share.h words them.
void place_shares(const Truth& truth, const std::function<NodeList(const std::string&)>& nodes_of,
                  std::vector<Share>& shares, Finding& finding);

}  // namespace whydiff
