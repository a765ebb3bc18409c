#include "judge/coverage.h"

#include <algorithm>

#include "exact/traits.h"
#include "findings/facts/judge.h"
#include "ir/origin.h"
#include "replay/precision.h"
#include "trace/quantized_groups.h"

namespace whydiff {
namespace {

using namespace replay_facts;

void note_wide_tensors(const Truth& truth, const Side& side, Facts& notes) {
  WideTensors fact{side.identity.label};
  for (const auto& [name, facts] : truth.facts) {
    if (!is_float(facts.type) || truth.folded.contains(name)) continue;
    ++fact.floats;
    fact.wide += size_of(facts.type) > 2 ? 1 : 0;
  }
  if (fact.wide > 0) notes.emplace_back(ReplayFact{fact});
}

void note_sensitivity(const ReplayedSide& replayed, Facts& notes) {
  std::vector<std::pair<double, std::size_t>> gains;
  for (const Check& check : replayed.checks) {
    if (check.least_gain && check.outcome != Check::Outcome::unchecked)
      gains.emplace_back(*check.least_gain, check.nodes.back());
  }
  if (gains.empty()) return;
  std::ranges::sort(gains);
  const auto& [worst, node] = gains.back();
  notes.emplace_back(
      ReplayFact{Sensitivity{gains[gains.size() / 2].first, worst, shown_name(replayed.truth.node(node))}});
}

void note_permissions(const ReplayedSide& replayed, Facts& notes) {
  std::map<std::pair<std::int64_t, Grant>, Names> products;
  for (const Check& check : replayed.checks) {
    if (!check.permission) continue;
    Names& names = products[{check.permission->level, check.permission->grant}];
    for (const std::size_t position : check.nodes) {
      const Node& node = replayed.truth.node(position);
      if (widest_narrowing(replayed.truth, {position}, check.permission->level).permission)
        names.push_back(shown_name(node));
    }
  }
  for (const auto& [kind, names] : products)
    notes.emplace_back(ReplayFact{PermittedRounding{replayed.side.which, names, kind.first, kind.second}});
}

std::string main_name(const Truth& truth, const Check& check) {
  return shown_name(truth.node(main_node_of(truth.model, truth.edges, check.nodes)));
}

void note_techniques(const ReplayedSide& replayed, Facts& notes) {
  std::map<Technique, UsedTechnique> used;
  for (const Check& check : replayed.checks) {
    if (!check.technique) continue;
    UsedTechnique& fact =
        used.try_emplace(*check.technique, UsedTechnique{replayed.side.which, *check.technique}).first->second;
    fact.nodes.push_back(main_name(replayed.truth, check));
    if (check.error > 0) fact.error = std::max(fact.error.value_or(0), check.error);
  }
  for (const auto& [technique, fact] : used) notes.emplace_back(ReplayFact{fact});
}

void note_stated_precision(const ReplayedSide& replayed, Facts& notes) {
  const Side& side = replayed.side;
  const std::optional<DType> stated = replayed.options.precision;
  if (!stated || side.which != WrongSide::target || side.identity.precision != stated) return;
  const std::optional<DType> seen = prevailing_precision(replayed.truth, side.tensors, side.cleared.apparent);
  if (seen && size_of(*seen) > size_of(*stated))
    notes.emplace_back(JudgeFact{judge_facts::PrecisionOnlyStated{*stated, *seen, !side.spec}});
}

void note_assumptions(const ReplayedSide& replayed, Facts& notes) {
  const Side& side = replayed.side;
  const Replayer& replayer = replayed.replayer;
  if (replayer.rules().keeps_wide_types && !side.is_as_declared) note_wide_tensors(replayed.truth, side, notes);
  if (size_of(replayer.precision()) < size_of(dtype_of(replayer.rules().device.storage))) {
    notes.emplace_back(ReplayFact{HiddenStorage{side.which, replayer.precision()}});
  }
  note_stated_precision(replayed, notes);
  note_permissions(replayed, notes);
  note_techniques(replayed, notes);
  Fusions fusions{side.which};
  SpoiledByExposing spoiled{side.which};
  for (const Check& check : replayed.checks) {
    if (check.is_fused) fusions.nodes.push_back(main_name(replayed.truth, check));
    if (check.is_spoiled_by_exposing) spoiled.nodes.push_back(main_name(replayed.truth, check));
  }
  if (!spoiled.nodes.empty()) notes.emplace_back(ReplayFact{spoiled});
  if (!fusions.nodes.empty()) notes.emplace_back(ReplayFact{fusions});
  const bool has_f16 =
      std::ranges::any_of(replayed.truth.facts, [](const auto& entry) { return entry.second.type == DType::f16; });
  if (has_f16 && side.spec && !side.spec->is_built_in() && side.identity.device == "CPU" &&
      (side.spec->runtime == RuntimeKind::onnxruntime || side.identity.precision != DType::f16)) {
    notes.emplace_back(ReplayFact{HalfComputedWide{side.identity.runtime}});
  }
}

/// A loop's node is listed once, for all iterations.
void drop_repeats(std::vector<UncheckedNode>& nodes) {
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(nodes, [&](const UncheckedNode& each) { return !seen.emplace(each.node, each.op_type).second; });
}

}  // namespace

void report_coverage(const ReplayedSide& replayed, bool list_operators, Report& report) {
  note_assumptions(replayed, report.notes);
  if (!list_operators) return;
  note_sensitivity(replayed, report.notes);

  // A node is as bad as the worst check that covers it.
  std::map<std::size_t, const Check*> worst;
  for (const Check& check : replayed.checks) {
    for (const std::size_t position : check.nodes) {
      const Check*& entry = worst[position];
      if (entry == nullptr || entry->outcome == Check::Outcome::healthy) entry = &check;
    }
  }
  NameSet blamed;
  for (const Finding& finding : report.findings) {
    if (finding.cause == Cause::graph_rewrite) blamed.insert(finding.nodes.begin(), finding.nodes.end());
  }
  const Truth& truth = replayed.truth;
  std::int64_t healthy = 0;
  for (std::size_t position = 0; position < truth.model.graph.nodes.size(); ++position) {
    const Node& node = truth.node(position);
    const auto check = worst.find(position);
    if (traits::is_constant(node) || blamed.contains(shown_name(node))) continue;
    if (check == worst.end()) {
      report.unchecked.push_back({shown_name(node), shown_type(node), unjudged(Unjudged::Reason::not_recorded)});
    } else if (check->second->outcome == Check::Outcome::unchecked) {
      report.unchecked.push_back({shown_name(node), shown_type(node), check->second->reason});
    } else if (truth.interpreter.borrowed().contains(position)) {
      report.weakly_checked.push_back(
          {shown_name(node), shown_type(node),
           unjudged(Unjudged::Reason::borrowed, truth.interpreter.borrowed().at(position).reason)});
    } else if (check->second->outcome == Check::Outcome::healthy) {
      ++healthy;
    }
  }
  report.healthy_operators = healthy;
  drop_repeats(report.unchecked);
  drop_repeats(report.weakly_checked);
}

}  // namespace whydiff
