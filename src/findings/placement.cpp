#include "findings/placement.h"

#include <fmt/core.h>

#include <algorithm>

#include "findings/verdict.h"

namespace whydiff {
namespace {

constexpr std::size_t kNodesListed = 3;

/// Rounding never turns a few nodes into none, or most into all.
std::string percent(double share) { return fmt::format("{:.0f}%", std::clamp(100 * share, 1.0, 99.0)); }

Finding device_gap(const Identity& side) {
  const Placement& placement = *side.placement;
  const std::string others = listed(placement.others);
  Finding gap =
      ran_elsewhere(side)
          ? unmeasured_finding(
                Gap::device, "",
                fmt::format("In {}, {} ran none of the model: all of it fell back to {}.", side.label, placement.asked,
                            others),
                fmt::format(
                    "See with `whydiff doctor` whether {0} works here. If it does, it takes no operator of this "
                    "model with these types and shapes. To examine {1} instead, name only that in the SPEC.",
                    placement.asked, others))
          : unmeasured_finding(Gap::device, "",
                               fmt::format("In {}, {} does not say whether {} ran any of the model.", side.label,
                                           side.runtime, placement.asked),
                               "Name one device in the SPEC, or use a full build of the runtime with lib=PATH.");
  gap.evidence.insert(gap.evidence.end(),
                      {{"spec", side.label}, {"asked", placement.asked}, {"used", placement.others}});
  return gap;
}

Finding precision_gap(const Identity& side) {
  const std::string asked(name_of(*side.asked_precision));
  const std::string used(name_of(*side.precision));
  const std::string stand_in = side.asked_precision == DType::f32 ? "exact" : "emulate:" + asked;
  Finding gap = unmeasured_finding(
      Gap::precision, "", fmt::format("In {}, {} computed in {}, not in {}.", side.label, side.device, used, asked),
      fmt::format("Use a device that has {}, or {} in its place. To examine this one as it is, ask for precision={}.",
                  asked, stand_in, used));
  gap.evidence.insert(gap.evidence.end(), {{"spec", side.label}, {"asked", asked}, {"used", Names{used}}});
  return gap;
}

}  // namespace

bool ran_elsewhere(const Identity& side) { return side.placement && side.placement->share == 0; }

std::string fallback_text(const Identity& side) {
  if (!side.placement || side.placement->others.empty()) return "";
  const auto& [asked, share, others, nodes] = *side.placement;
  const std::string route = fmt::format("fell back from {} to {}", asked, listed(others));
  if (!share) return fmt::format("Part of the model {}; {} does not say how much.", route, side.runtime);
  if (ran_elsewhere(side)) return fmt::format("100% of the model {}.", route);
  return fmt::format("{} of the model's nodes {}: {}.", percent(1 - *share), route, listed(nodes, kNodesListed));
}

std::vector<Finding> placement_gaps(const Identity& side) {
  std::vector<Finding> gaps;
  const bool is_unknown = side.placement && !side.placement->share && side.placement->others.empty();
  if (is_unknown || ran_elsewhere(side)) gaps.push_back(device_gap(side));
  if (side.asked_precision && side.precision && side.precision != side.asked_precision)
    gaps.push_back(precision_gap(side));
  return gaps;
}

}  // namespace whydiff
