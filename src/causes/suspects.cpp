#include "causes/suspects.h"

#include <algorithm>
#include <span>

#include "exact/traits.h"
#include "findings/facts/cause.h"
#include "ir/origin.h"
#include "trace/quantized_groups.h"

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
  // A step that ends inside this one was run with a tensor exposed that is hidden here.
  const auto clears = [&](const Check* other) {
    const auto inner = std::span(check.nodes).first(check.nodes.size() - 1);
    return other->tensor != check.tensor && !std::ranges::binary_search(inner, other->nodes.back());
  };
  NodeList nodes = check.nodes;
  std::erase_if(nodes, [&](std::size_t position) {
    const auto others = cleared_by_.find(position);
    return position != check.nodes.back() && others != cleared_by_.end() && std::ranges::any_of(others->second, clears);
  });
  return nodes;
}

Finding Suspects::finding_at(const Check& check, Cause cause) const {
  const Truth& truth = replayed_.truth;
  Finding finding{cause, truth.node_names(in(check)), check.tensor};
  // Packing or unpacking weights is a kernel too, and nothing has cleared one whose result was not recorded.
  for (const std::size_t position : cause == Cause::wrong_operator ? in(check) : NodeList{}) {
    const Node& node = truth.node(position);
    if ((traits::dequantizes(node) || traits::is_quantizer(node)) &&
        std::ranges::count(finding.nodes, shown_name(node)) == 0)
      finding.nodes.insert(finding.nodes.end() - 1, shown_name(node));
  }
  finding.wrong_side = replayed_.side.which;
  if (!check.nodes.empty())
    finding.facts.emplace_back(
        CauseFact{cause_facts::Operator{shown_type(truth.node(main_node_of(truth.model, truth.edges, check.nodes)))}});
  return finding;
}

}  // namespace whydiff
