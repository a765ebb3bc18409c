#include "findings/report.h"

#include <algorithm>

namespace whydiff {

Verdict Report::verdict() const {
  const auto any = [&](Verdict wanted) {
    return std::ranges::any_of(findings, [&](const Finding& finding) { return verdict_of(finding.cause) == wanted; });
  };
  if (!error.empty() || findings.empty()) return Verdict::inconclusive;
  if (any(Verdict::fail)) return Verdict::fail;
  return any(Verdict::inconclusive) ? Verdict::inconclusive : Verdict::pass;
}

}  // namespace whydiff
