#include "causes/suspects.h"

#include <algorithm>

#include "findings/facts/cause.h"
#include "ir/origin.h"

namespace whydiff {

Suspects::Suspects(const ReplayedSide& replayed) : replayed_(replayed) {
  for (const Check& check : replayed.checks) {
    for (const std::size_t position : check.nodes) {
      // A recorded tensor's own check clears its node only when alone, not when fused.
      if (check.outcome == Check::Outcome::healthy && position != check.nodes.back())
        cleared_by_[position].push_back(&check);
    }
  }
}

NodeList Suspects::in(const Check& check) const {
  NodeList nodes = check.nodes;
  std::erase_if(nodes, [&](std::size_t position) {
    const auto others = cleared_by_.find(position);
    return position != check.nodes.back() && others != cleared_by_.end() &&
           std::ranges::any_of(others->second, [&](const Check* other) { return other->tensor != check.tensor; });
  });
  return nodes;
}

Finding Suspects::finding_at(const Check& check, Cause cause) const {
  const Truth& truth = replayed_.truth;
  Finding finding{cause, truth.node_names(in(check)), check.tensor};
  finding.wrong_side = replayed_.side.which;
  if (!check.nodes.empty())
    finding.facts.emplace_back(CauseFact{cause_facts::Operator{shown_type(truth.node(check.nodes.back()))}});
  return finding;
}

}  // namespace whydiff
