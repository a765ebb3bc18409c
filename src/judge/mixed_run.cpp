#include "judge/mixed_run.h"

#include <algorithm>

#include "device/simulation.h"
#include "findings/facts/judge.h"
#include "findings/verdict.h"
#include "ir/origin.h"
#include "judge/unseen.h"
#include "metrics/alike.h"
#include "trace/moved_nodes.h"

namespace whydiff {
namespace {

using namespace judge_facts;

NodeList moved_in(const ReplayedSide& replayed) {
  return moved_nodes(replayed.truth.model.graph, replayed.side.identity.placement, replayed.side.ran_on);
}

/// Whether the device worked on data in any of these nodes when the tensors were recorded.
bool ran_any(const ReplayedSide& replayed, const NameSet& data, const NodeList& nodes) {
  return std::ranges::any_of(nodes, [&](std::size_t position) {
    const Node& node = replayed.truth.node(position);
    return provider_of(replayed.side.ran_on, node) == replayed.side.identity.placement.value().asked &&
           data.contains(first_output_of(node));
  });
}

MovedByExposing move_of(const ReplayedSide& replayed, std::size_t position) {
  return {replayed.side.identity.placement.value().asked,
          provider_of(replayed.side.ran_on, replayed.truth.node(position))};
}

/// The first output after these nodes that exposing changed by more than rounding, or "".
std::string changed_output(const ReplayedSide& replayed, const NodeList& moved) {
  const NameSet after = replayed.truth.edges.tensors_after(moved);
  for (const auto& [name, untouched] : replayed.side.outputs) {
    if (!after.contains(name) || !replayed.side.tensors.contains(name)) continue;
    const std::optional<Metrics> change = measure_alike(load(replayed.side.tensors, name), untouched);
    if (!change || change->non_finite_mismatches > 0 ||
        error_level(*change) > rounding_over(SIZE_MAX, replayed.replayer.precision())) {
      return name;
    }
  }
  return "";
}

}  // namespace

void set_aside_moved_steps(ReplayedSide& replayed) {
  const NodeList moved = moved_in(replayed);
  if (moved.empty()) return;
  const NameSet data = data_tensors(replayed.truth.model.graph);
  for (Check& check : replayed.checks) {
    const auto first = std::ranges::find_first_of(check.nodes, moved);
    if (first == check.nodes.end()) continue;
    // The fault may be in the part that stayed.
    if (check.outcome == Check::Outcome::wrong && ran_any(replayed, data, check.nodes)) continue;
    check.outcome = Check::Outcome::unchecked;
    check.reason = JudgeFact{move_of(replayed, *first)};
  }
}

std::optional<Finding> find_unseen_on_device(const ReplayedSide& replayed) {
  const NodeList moved = moved_in(replayed);
  if (moved.empty()) return std::nullopt;
  const NameSet data = data_tensors(replayed.truth.model.graph);
  const bool saw_device = std::ranges::any_of(replayed.checks, [&](const Check& check) {
    return check.outcome != Check::Outcome::unchecked && ran_any(replayed, data, check.nodes);
  });
  const std::string output = saw_device ? changed_output(replayed, moved) : "";
  if (saw_device && output.empty()) return std::nullopt;
  Finding finding = unmeasured_finding(saw_device ? Gap::replay : Gap::device, output,
                                       JudgeFact{UnseenOnDevice{move_of(replayed, moved.front()), output}});
  finding.nodes = replayed.truth.node_names(moved);
  return finding;
}

void add_providers(const Truth& truth, const Side& side, Finding& finding) {
  const std::optional<Placement>& placement = side.identity.placement;
  const bool blames = verdict_of(finding.cause) == Verdict::fail && finding.cause != Cause::conversion;
  if (!blames || (side.ran_on.empty() && (!placement || placement->others.empty()))) return;
  const Providers providers = side.ran_on.empty() ? providers_in(placement, truth.model.graph) : side.ran_on;
  std::map<std::string, std::string> by_name;
  for (const Node& node : truth.model.graph.nodes) {
    if (std::string provider = provider_of(providers, node); !provider.empty())
      by_name.emplace(shown_name(node), std::move(provider));
  }
  Names blamed = finding.nodes;
  // A provider may leave a group's outer quantizer to the CPU, so the operator's own comes first.
  if (const auto* groups = find_fact<JudgeFact, QuantizedGroups>(finding.facts))
    std::ranges::stable_partition(blamed, [&](const std::string& name) { return name == groups->operators.front(); });
  RanOn fact;
  for (const std::string& name : blamed) {
    if (!by_name.contains(name)) continue;
    const auto share = std::ranges::find(fact.shares, by_name.at(name), &RanOn::Share::provider);
    (share != fact.shares.end() ? *share : fact.shares.emplace_back(RanOn::Share{by_name.at(name)}))
        .nodes.push_back(name);
  }
  if (!fact.shares.empty()) finding.facts.emplace_back(JudgeFact{std::move(fact)});
}

}  // namespace whydiff
