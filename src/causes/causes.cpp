#include "causes/causes.h"

#include <algorithm>

#include "causes/faults.h"
#include "causes/passes.h"
#include "causes/permitted.h"
#include "causes/range.h"
#include "causes/rewrites.h"
#include "causes/rounding.h"
#include "causes/trace_errors.h"
#include "causes/untouched.h"
#include "findings/instances.h"

namespace whydiff {

std::vector<Finding> find_causes(ReplayedSide& replayed, const Names& disputed) {
  Faults faults(replayed);
  find_rewrites(replayed, faults);
  std::vector<Finding> findings = faults.findings();
  add_workaround(replayed, findings);
  add_other_remedies(replayed, findings);
  RangeFaults range = find_range_faults(replayed);
  std::ranges::move(range.findings, std::back_inserter(findings));

  const auto unexplained = [&](bool only_by_confirmed) {
    const Edges& edges = replayed.truth.edges;
    NameSet explained(range.spoiled.begin(), range.spoiled.end());
    NodeList readers;
    for (const Finding& finding : findings) {
      if (only_by_confirmed && finding.confirmed == false) continue;
      for (const std::string& tensor : tensors_of(instances_of(finding))) {
        explained.insert(tensor);
        // A wrong node answers for its other outputs too.
        if (const auto maker = edges.producer(tensor); maker && finding.cause == Cause::wrong_operator)
          readers.push_back(*maker);
        std::ranges::copy(edges.consumers(tensor), std::back_inserter(readers));
      }
    }
    explained.merge(edges.tensors_after(readers));
    const NameSet in_dispute(disputed.begin(), disputed.end());
    Names goals = replayed.failing;
    std::erase_if(goals,
                  [&](const std::string& goal) { return !in_dispute.contains(goal) || explained.contains(goal); });
    return goals;
  };
  Names goals = unexplained(true);
  if (std::optional<Finding> permitted = explain_permitted_rounding(replayed, goals)) findings.push_back(*permitted);
  if (!goals.empty()) {
    std::vector<Finding> rounding = explain_rounding(replayed, goals);
    if (rounding.empty()) {
      if (auto hidden = find_untouched_fault(replayed, unexplained(false))) findings.push_back(std::move(*hidden));
      rounding = trace_errors(replayed, unexplained(false));
    }
    std::ranges::move(rounding, std::back_inserter(findings));
  }
  return findings;
}

}  // namespace whydiff
