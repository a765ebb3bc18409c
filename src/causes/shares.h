#pragma once

#include <functional>

#include "findings/finding.h"
#include "trace/truth.h"

namespace whydiff {

/// One place's part in an output's error.
struct Share {
  std::string tensor;
  /// The relative L2 error of the outputs when only this place errs.
  double error = 0;
  /// Its square, as a fraction of the sum of all the squares.
  double fraction = 0;
};

/// The places that cost the goals most, found by putting ever smaller groups of their errors into exact runs.
/// Integer goals change in steps, so the nearest float tensors before them are measured instead.
std::vector<Share> largest_shares(Truth& truth, const Alterations& errors, const Names& goals);

/// Points a finding at the largest share, and lists them all. `remark` may add words and evidence about one.
void describe_shares(const Truth& truth, const std::vector<Share>& shares,
                     const std::function<NodeList(const std::string&)>& nodes_of,
                     const std::function<std::string(const Share&, Evidence&)>& remark, Finding& finding);

}  // namespace whydiff
