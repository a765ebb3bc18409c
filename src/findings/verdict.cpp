#include "findings/verdict.h"

#include <algorithm>
#include <array>

#include "findings/placement.h"

namespace whydiff {

std::string_view name_of(Gap gap) {
  constexpr std::array<std::string_view, 8> kNames{"device", "precision", "tensors", "outputs",
                                                   "replay", "reference", "inputs",  "experiment"};
  return kNames.at(static_cast<std::size_t>(gap));
}

namespace {

int rank_of(const Finding& finding) {
  const Verdict verdict = verdict_of(finding.cause);
  return verdict == Verdict::fail ? 0 : verdict == Verdict::inconclusive ? 1 : 2;
}

/// Other passing causes, such as `repaired` and `chaotic`, say what was done or found, and stay true.
bool claims_that_all_is_well(const Finding& finding) {
  return finding.cause == Cause::consistent || finding.cause == Cause::recovered_dip ||
         finding.cause == Cause::near_tie;
}

}  // namespace

Finding unmeasured_finding(Gap gap, const std::string& tensor, Fact fact) {
  return {.cause = Cause::unmeasured, .tensor = tensor, .facts = {std::move(fact)}, .gap = gap};
}

void decide(Report& report) {
  std::vector<Finding>& findings = report.findings;
  add_placement_gaps(report.target, findings);
  add_placement_gaps(report.reference, findings);
  if (report.verdict() != Verdict::pass) std::erase_if(findings, claims_that_all_is_well);
  std::ranges::stable_sort(findings, {}, rank_of);
}

}  // namespace whydiff
