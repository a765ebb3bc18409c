#include "judge/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/operators.h"

namespace whydiff {
namespace {

void note_habits(const Examination& examination, Facts& notes) {
  std::map<std::string, Names> habits;
  for (const Check& check : examination.checks) {
    if (check.outcome == Check::Outcome::healthy && !check.reason.empty()) {
      habits[check.reason].push_back(examination.truth.node(check.nodes.back()).name);
    }
  }
  const Side& side = examination.side;
  for (const auto& [habit, nodes] : habits) {
    notes.push_back(
        fmt::format("The {} {}, which was allowed for at {}.", name_of(side.which), habit, listed(nodes, 2)));
  }
  const bool has_f16 =
      std::ranges::any_of(examination.truth.facts, [](const auto& entry) { return entry.second.type == DType::f16; });
  if (has_f16 && side.spec && !side.spec->is_built_in() && side.identity.device == "CPU" &&
      (side.spec->runtime == RuntimeKind::onnxruntime || side.identity.precision != DType::f16)) {
    notes.push_back(
        fmt::format("On the CPU, {} computes f16 models in f32, which hides overflow. emulate:f16 shows it.",
                    side.identity.runtime));
  }
}

}  // namespace

void report_coverage(const Examination& examination, bool list_operators, Report& report) {
  report.notes.insert(report.notes.end(), examination.notes.begin(), examination.notes.end());
  note_habits(examination, report.notes);
  if (!list_operators) return;

  // A node is as bad as the worst check that covers it.
  std::map<std::size_t, const Check*> worst;
  for (const Check& check : examination.checks) {
    for (const std::size_t position : check.nodes) {
      const Check*& entry = worst[position];
      if (entry == nullptr || entry->outcome == Check::Outcome::healthy) entry = &check;
    }
  }
  NameSet blamed;
  for (const Finding& finding : report.findings) {
    if (finding.cause == Cause::graph_rewrite) blamed.insert(finding.nodes.begin(), finding.nodes.end());
  }
  const Truth& truth = examination.truth;
  std::int64_t healthy = 0;
  for (std::size_t position = 0; position < truth.model.graph.nodes.size(); ++position) {
    const Node& node = truth.node(position);
    const auto check = worst.find(position);
    if (is_op(node, {"Constant"}) || blamed.contains(node.name)) continue;
    if (check == worst.end()) {
      report.unchecked.push_back(
          {node.name, node.op_type, "neither its result nor one that follows from it is at hand"});
    } else if (check->second->outcome == Check::Outcome::unchecked) {
      report.unchecked.push_back({node.name, node.op_type, check->second->reason});
    } else if (truth.interpreter.borrowed().contains(position)) {
      report.weakly_checked.push_back(
          {node.name, node.op_type, "in exact, " + truth.interpreter.borrowed().at(position).reason});
    } else if (check->second->outcome == Check::Outcome::healthy) {
      ++healthy;
    }
  }
  report.healthy_operators = healthy;
}

}  // namespace whydiff
