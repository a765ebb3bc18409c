#include "causes/passes.h"

#include <fmt/core.h>

#include <algorithm>

#include "causes/search.h"
#include "findings/facts/cause.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

using cause_facts::OptimiserTried;
using cause_facts::Workaround;

/// Its list is split by semicolons; commas would be silently ignored.
constexpr const char* kDisablingKey = "optimization.disable_specified_optimizers";

std::string config_entry(const Spec& spec, Names passes) {
  if (spec.config.contains(kDisablingKey)) passes.insert(passes.begin(), spec.config.at(kDisablingKey));
  return fmt::format("{}={}", kDisablingKey, joined(passes, ";"));
}

Trial without(const ReplayedSide& replayed, const Names& passes, const Observation& observe) {
  return on_runtime(without_passes(replayed.side.spec.value(), passes), replayed.options.timeout, observe);
}

/// Beyond the first few, findings are not tried one by one.
bool is_rewrite(const Finding& finding) {
  const bool was_tried = find_fact<CauseFact, OptimiserTried>(finding.facts) != nullptr;
  return finding.cause == Cause::graph_rewrite && (!was_tried || goes_with_optimiser_off(finding));
}

/// Nothing if not even the unoptimised model runs, or does so steadily. `passes` are those that cure the groups.
std::optional<Workaround> find_workaround(const ReplayedSide& replayed, Names passes) {
  const Spec& spec = replayed.side.spec.value();
  const Model& model = replayed.truth.model;
  const Recording start = inputs_in(replayed.side.tensors, model.graph);
  TensorMap inputs;
  for (const auto& [name, entry] : start) inputs[name] = entry.open()->load();
  const auto run = [&](Session& session) {
    session.load(model);
    return session.infer(inputs);
  };
  TensorMap unoptimised;
  without(replayed, {}, [&](Session& session) {
    unoptimised = run(session);
    return Outcome{};
  })();
  if (unoptimised.empty()) return std::nullopt;

  // The fault is in the model for as long as any of its outputs strays from the unoptimised ones.
  RunComparison deviation(replayed.truth, start, replayed.replayer.arithmetic().device);
  const Observation observe = [&](Session& session) {
    return Outcome{{model.path, {!deviation.first(unoptimised, run(session)).empty()}}};
  };
  Experiment experiment(on_runtime(spec, replayed.options.timeout, observe), kRuntimeRepeats);
  std::optional<Experiment::Cure> cure;
  if (!passes.empty()) cure = experiment.cured_by(without(replayed, passes, observe));
  if (!cure || !cure->uncured.empty()) {
    // With one pass off, another may make a mistake of its own.
    const auto trial_on = [&](const Spec& tried) { return on_runtime(tried, replayed.options.timeout, observe); };
    const Names more = guilty_passes(spec, replayed.side.passes, trial_on, experiment, passes);
    passes.insert(passes.end(), more.begin(), more.end());
    if (more.empty()) passes.clear();
    cure = more.empty() ? experiment.cured_by(without(replayed, {}, observe)) : Experiment::Cure{{model.path}};
  }
  if (!cure || !cure->uncured.empty()) return std::nullopt;
  const Workaround::Result result = cure->cured.empty()                        ? Workaround::Result::fault_not_seen
                                    : replayed.failing_in(unoptimised).empty() ? Workaround::Result::right
                                                                               : Workaround::Result::outputs_still_fail;
  return Workaround{result, without_passes(spec, passes).text, passes,
                    passes.empty() ? "" : config_entry(spec, passes)};
}

}  // namespace

std::string setting_without(const Spec& spec, const Names& passes) {
  return passes.empty() ? "opt=none" : "config." + config_entry(spec, passes);
}

Spec without_passes(const Spec& spec, const Names& passes) { return spec.with(setting_without(spec, passes)); }

bool goes_with_optimiser_off(const Finding& finding) {
  const auto* tried = find_fact<CauseFact, OptimiserTried>(finding.facts);
  return tried != nullptr && tried->result == OptimiserTried::Result::right_unoptimised;
}

Names guilty_passes(const Spec& spec, Names candidates, const std::function<Trial(const Spec&)>& trial_on,
                    Experiment& experiment, const Names& already) {
  const auto trial = [&](Names passes) {
    passes.insert(passes.begin(), already.begin(), already.end());
    return trial_on(without_passes(spec, passes));
  };
  const auto cures = [&](const Names& passes) { return seems_cured(trial(passes)); };
  std::erase_if(candidates, [&](const std::string& pass) { return std::ranges::count(already, pass) > 0; });
  if (candidates.empty() || !cures(candidates)) return {};
  const Names guilty = minimal_subset(candidates, cures);
  const std::optional<Experiment::Cure> cure = experiment.cured_by(trial(guilty));
  return cure && !cure->cured.empty() ? guilty : Names{};
}

void add_workaround(const ReplayedSide& replayed, std::vector<Finding>& findings) {
  const auto rewrites = std::ranges::count_if(findings, is_rewrite);
  if (rewrites == 0 || replayed.side.spec.value().runtime != RuntimeKind::onnxruntime) return;
  Names passes;
  for (const Finding& finding : findings) {
    std::ranges::copy_if(finding.passes, std::back_inserter(passes),
                         [&](const std::string& pass) { return std::ranges::count(passes, pass) == 0; });
  }
  const std::optional<Workaround> workaround = find_workaround(replayed, passes);
  for (Finding& finding : findings) {
    if (!workaround || !is_rewrite(finding)) continue;
    if (finding.passes.empty() || rewrites == 1) finding.passes = workaround->passes;
    finding.facts.emplace_back(CauseFact{*workaround});
  }
}

}  // namespace whydiff
