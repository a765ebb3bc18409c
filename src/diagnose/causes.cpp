#include "diagnose/causes.h"

#include <algorithm>

#include "diagnose/faults.h"
#include "diagnose/range.h"
#include "diagnose/rewrites.h"
#include "diagnose/rounding.h"
#include "diagnose/trace.h"

namespace whydiff {

std::vector<Finding> find_causes(Examination& examination, const Names& disputed) {
  std::vector<Finding> findings = find_faults(examination);
  find_rewrites(examination, findings);
  std::ranges::move(find_range_faults(examination), std::back_inserter(findings));

  const auto unexplained = [&](bool only_by_confirmed) {
    Names goals = examination.failing;
    std::erase_if(goals, [&](const std::string& goal) {
      return std::ranges::count(disputed, goal) == 0 || std::ranges::any_of(findings, [&](const Finding& finding) {
               return !(only_by_confirmed && finding.confirmed == false) && examination.reaches(finding.tensor, {goal});
             });
    });
    return goals;
  };
  if (const Names goals = unexplained(true); !goals.empty()) {
    std::vector<Finding> rounding = explain_rounding(examination, goals);
    if (rounding.empty()) rounding = trace_errors(examination, unexplained(false));
    std::ranges::move(rounding, std::back_inserter(findings));
  }
  return findings;
}

}  // namespace whydiff
