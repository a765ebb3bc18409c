#pragma once

#include <functional>

#include "findings/finding.h"
#include "findings/share.h"
#include "trace/truth.h"

namespace whydiff {

/// Each is a run of the model.
constexpr int kMostShareRuns = 48;

/// Integer goals change in steps, so the nearest float tensors before them are measured instead.
Names float_goals(const Truth& truth, const Names& goals);

/// The few among thousands of places that cost the goals most, found by putting ever smaller groups of their errors
/// into exact runs.
std::vector<Share> largest_shares(Truth& truth, const Alterations& errors, const Names& goals);
/// Of every place, the largest first, as `costs_of` finds them. For a decoder, an error is the root of a mean KL.
std::vector<Share> all_shares(Truth& truth, const Alterations& errors, const Names& goals);
std::vector<Share> worth_listing(std::vector<Share> ranked);

/// Gives each share its nodes, and points the finding at the largest. render/wording/share.h words them.
void place_shares(const Truth& truth, const std::function<NodeList(const std::string&)>& nodes_of,
                  std::vector<Share>& shares, Finding& finding);

}  // namespace whydiff
