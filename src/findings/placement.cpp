#include "findings/placement.h"

#include <algorithm>
#include <cmath>

#include "findings/verdict.h"

namespace whydiff {
namespace {

template <typename Kind>
void add_once(Gap gap, const std::optional<Kind>& fact, std::vector<Finding>& findings) {
  const auto says_it = [&](const Finding& finding) {
    const Kind* said = find_fact<JudgeFact, Kind>(finding.facts);
    return said != nullptr && *said == fact;
  };
  if (fact && std::ranges::none_of(findings, says_it))
    findings.push_back(unmeasured_finding(gap, "", JudgeFact{*fact}));
}

}  // namespace

bool ran_elsewhere(const Identity& side) { return side.placement && side.placement->share == 0; }

int fallen_percent(double share) { return std::clamp(static_cast<int>(std::lround(100 * (1 - share))), 1, 99); }

std::optional<judge_facts::DeviceUnused> unused_device(const Identity& side) {
  if (!side.placement) return std::nullopt;
  const Placement& placement = *side.placement;
  const bool is_unknown = !placement.share && placement.others.empty();
  if (!is_unknown && !ran_elsewhere(side)) return std::nullopt;
  return judge_facts::DeviceUnused{side.label, side.runtime, placement.asked, placement.others, !is_unknown};
}

std::optional<judge_facts::PrecisionIgnored> ignored_precision(const Identity& side) {
  if (!side.asked_precision || !side.precision || side.precision == side.asked_precision) return std::nullopt;
  return judge_facts::PrecisionIgnored{side.label, side.device, *side.asked_precision, *side.precision};
}

void add_placement_gaps(const Identity& side, std::vector<Finding>& findings) {
  add_once(Gap::device, unused_device(side), findings);
  add_once(Gap::precision, ignored_precision(side), findings);
}

}  // namespace whydiff
