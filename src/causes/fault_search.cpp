#include "causes/fault_search.h"

#include <algorithm>

#include "causes/passes.h"
#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"

namespace whydiff {
namespace {

using search_facts::SettingsTried;
using search_facts::SettingTried;

/// The mildest first, without those that the SPEC has already.
std::vector<SettingTried> settings_for(const Spec& spec) {
  using enum SettingTried::Kind;
  std::vector<SettingTried> settings;
  if (spec.runtime == RuntimeKind::onnxruntime) {
    settings = {{memory, "reuse=off"}, {threads, "threads=1"}, {optimiser, "opt=none"}};
  } else if (spec.runtime == RuntimeKind::openvino) {
    // The first two turn off the CPU's generated kernels for chains of operators, and its integer kernels.
    settings = {{optimiser, "config.SNIPPETS_MODE=DISABLE"},
                {optimiser, "config.LP_TRANSFORMS_MODE=NO"},
                {threads, "threads=1"},
                {arithmetic, "precision=f32"},
                {arithmetic, "config.EXECUTION_MODE_HINT=ACCURACY"}};
  }
  std::erase_if(settings, [&](SettingTried& remedy) {
    const Spec changed = spec.with(remedy.setting);
    remedy.spec = changed.text;
    return changed.options == spec.options && changed.config == spec.config;
  });
  return settings;
}

}  // namespace

FaultSearch::FaultSearch(const Truth& truth, Spec spec, FaultTest test, int repeats)
    : truth_(truth), spec_(std::move(spec)), test_(std::move(test)), experiment_(trial(spec_), repeats) {}

Trial FaultSearch::trial(const Spec& spec, const std::optional<Probe>& probe) const {
  return [test = test_, spec, probe]() -> std::optional<Outcome> {
    report_progress("running again on " + spec.text);
    try {
      const std::optional<bool> shows = test(spec, probe);
      return shows ? std::optional(outcome_of(*shows)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    } catch (const WorkerFailure&) {
      return std::nullopt;
    }
  };
}

std::optional<Witness> FaultSearch::locate(const ProbeRules& rules) const {
  return narrow_down(
      truth_, [&](const Probe& probe) { return seems_to_fail(trial(spec_, probe)); }, rules);
}

SettingsTried FaultSearch::remedies(const Names& passes, const std::optional<Witness>& witness) {
  SettingsTried found;
  if (!experiment_.control_always_fails()) return found;
  for (SettingTried& remedy : settings_for(spec_)) {
    const std::optional<Experiment::Cure> cure = experiment_.cured_by(trial(spec_.with(remedy.setting)));
    if (!cure) continue;
    if (cure->cured.empty()) {
      found.in_vain.push_back(std::move(remedy));
      continue;
    }
    const Names guilty = remedy.kind == SettingTried::Kind::optimiser
                             ? guilty_passes(
                                   spec_, passes, [&](const Spec& spec) { return trial(spec); }, experiment_)
                             : Names{};
    if (guilty.empty()) {
      found.cures.push_back(std::move(remedy));
    } else {
      found.cures.insert(found.cures.begin(), {SettingTried::Kind::passes, setting_without(spec_, guilty),
                                               without_passes(spec_, guilty).text, guilty});
    }
  }
  if (const auto cure = found.cures.empty() && witness ? exposure(*witness) : std::nullopt) found.cures = {*cure};
  return found;
}

std::optional<SettingTried> FaultSearch::exposure(const Witness& witness) {
  NameSet touched;
  for (const std::size_t position : witness.blamed) {
    const Node& node = truth_.node(position);
    touched.insert(node.inputs.begin(), node.inputs.end());
    touched.insert(node.outputs.begin(), node.outputs.end());
  }
  Names hidden = outputs_of(truth_.model.graph, witness.probe.nodes);
  std::erase_if(hidden, [&](const std::string& name) {
    return !touched.contains(name) || std::ranges::count(witness.probe.exposed, name) > 0;
  });
  const auto exposing = [&](const Names& names) {
    return trial(spec_, whole_model(truth_, {names.begin(), names.end()}));
  };
  if (hidden.empty() || !seems_cured(exposing(hidden))) return std::nullopt;
  const Names needed = minimal_subset(hidden, [&](const Names& names) { return seems_cured(exposing(names)); });
  const std::optional<Experiment::Cure> cure = experiment_.cured_by(exposing(needed));
  return cure && !cure->cured.empty() ? std::optional(SettingTried{SettingTried::Kind::exposure, "", "", needed})
                                      : std::nullopt;
}

void FaultSearch::describe(const std::optional<Witness>& witness, SettingsTried remedies, Finding& finding) const {
  std::set<std::size_t> nodes;
  if (witness) nodes.insert(witness->blamed.begin(), witness->blamed.end());
  for (const SettingTried& cure : remedies.cures) {
    if (cure.kind == SettingTried::Kind::passes) finding.passes = cure.names;
    if (cure.kind != SettingTried::Kind::exposure) continue;
    for (const std::string& name : cure.names) nodes.insert(truth_.edges.producer(name).value());
  }
  if (!nodes.empty()) finding.nodes = truth_.node_names({nodes.begin(), nodes.end()});
  if (!remedies.cures.empty() || !remedies.in_vain.empty()) finding.facts.emplace_back(SearchFact{std::move(remedies)});
}

}  // namespace whydiff
