#pragma once

#include "causes/probe.h"
#include "causes/reruns.h"
#include "findings/facts/search.h"

namespace whydiff {

/// Whether a new worker shows the fault in this probe, or without one in the untouched model. Nothing if it cannot be
/// told. An Error or a WorkerFailure means the same.
using FaultTest = std::function<std::optional<bool>(const Spec&, const std::optional<Probe>&)>;

/// The search for a fault of the untouched model, whatever its symptom: where it is, and what cures it.
class FaultSearch {
 public:
  FaultSearch(const Truth& truth, Spec spec, FaultTest test, int repeats = kRuntimeRepeats);

  /// The experiment whose control is the untouched model with the user's settings.
  Experiment& experiment() { return experiment_; }
  std::optional<Witness> locate(const ProbeRules& rules = {}) const;
  /// Tries the runtime's settings, and if none helps, exposing the witness's tensors. Empty unless the control shows
  /// the fault every time. `passes` are those that the optimiser can do without.
  search_facts::SettingsTried remedies(const Names& passes, const std::optional<Witness>& witness);
  /// Gives the finding the witness's nodes, and the remedies.
  void describe(const std::optional<Witness>& witness, search_facts::SettingsTried remedies, Finding& finding) const;

  Trial trial(const Spec& spec, const std::optional<Probe>& probe = {}) const;

 private:
  std::optional<search_facts::SettingTried> exposure(const Witness& witness);

  const Truth& truth_;
  Spec spec_;
  FaultTest test_;
  Experiment experiment_;
};

}  // namespace whydiff
