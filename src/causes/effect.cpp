#include "causes/effect.h"

#include <algorithm>

#include "causes/reruns.h"
#include "findings/facts/cause.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using cause_facts::Effect;

/// An error explains an output when putting it into an exact run leaves less than this share of the output's error.
constexpr double kUnexplainedShare = 0.5;

Names tensors_in(const Alterations& errors) {
  Names tensors;
  for (const auto& [tensor, error] : errors) tensors.push_back(tensor);
  return tensors;
}

Names goals_after(const ReplayedSide& replayed, const Alterations& errors) {
  const Truth& truth = replayed.truth;
  NodeList readers;
  for (const auto& [tensor, error] : errors)
    std::ranges::copy(truth.edges.consumers(tensor), std::back_inserter(readers));
  const NameSet after = truth.edges.tensors_after(readers);
  Names goals = replayed.goals;
  std::erase_if(goals, [&](const std::string& goal) {
    return !truth.tensors.contains(goal) || (!errors.contains(goal) && !after.contains(goal));
  });
  return goals;
}

/// A run on exact in which a goal counts as failing while most of the side's error in it is missing.
Trial imitation(const ReplayedSide& replayed, Alterations alterations, Names goals) {
  return [&replayed, alterations = std::move(alterations), goals = std::move(goals)]() -> std::optional<Outcome> {
    const std::optional<TensorMap> outputs = replayed.truth.simulate(alterations, goals);
    if (!outputs) return std::nullopt;
    Outcome outcome;
    for (const auto& [goal, output] : *outputs) {
      const Tensor& got = replayed.side.outputs.at(goal);
      const double error = level_between(load(replayed.truth.tensors, goal), got);
      outcome[goal] = {!(level_between(output, got) < kUnexplainedShare * error)};
    }
    return outcome;
  };
}

}  // namespace

Names spoiled_by(const ReplayedSide& replayed, const Alterations& errors, const Names& goals) {
  const auto run = [&](const Alterations& alterations) {
    return on_exact(replayed.truth, alterations, goals, replayed.requirement);
  };
  return Experiment(run(mere_rounding(replayed, tensors_in(errors)))).spoiled_by(run(errors));
}

void add_effect(const ReplayedSide& replayed, const Alterations& errors, Finding& finding) {
  const Names goals = goals_after(replayed, errors);
  if (goals.empty()) {
    finding.facts.emplace_back(CauseFact{Effect{Effect::Kind::reaches_no_output}});
    return;
  }
  const NameSet fail_on_side(replayed.failing.begin(), replayed.failing.end());
  Names failing = goals;
  std::erase_if(failing, [&](const std::string& goal) { return !fail_on_side.contains(goal); });
  Effect effect{Effect::Kind::fails_outputs, failing.empty() ? Names{} : spoiled_by(replayed, errors, failing)};
  if (effect.outputs.empty()) {
    Experiment experiment(imitation(replayed, mere_rounding(replayed, tensors_in(errors)), goals));
    const std::optional<Experiment::Cure> explained = experiment.cured_by(imitation(replayed, errors, goals));
    if (!explained) return;
    effect = {explained->cured.empty() ? Effect::Kind::explains_nothing : Effect::Kind::explains_outputs,
              explained->cured};
  }
  finding.confirmed = !effect.outputs.empty();
  finding.facts.emplace_back(CauseFact{std::move(effect)});
}

}  // namespace whydiff
