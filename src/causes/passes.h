#pragma once

#include "causes/reruns.h"

namespace whydiff {

/// The setting that turns these passes of ONNX Runtime off, or all optimisations if there are none.
std::string setting_without(const Spec& spec, const Names& passes);
Spec without_passes(const Spec& spec, const Names& passes);

/// The fewest of the `candidates` that must be turned off, beside `already`, to cure what the experiment's control
/// shows. Empty if turning off all of them is not enough.
Names guilty_passes(const Spec& spec, Names candidates, const std::function<Trial(const Spec&)>& trial_on,
                    Experiment& experiment, const Names& already = {});

/// Whether the finding's nodes were seen to be right with ONNX Runtime's optimiser off.
bool goes_with_optimiser_off(const Finding& finding);

/// Tries turning off the passes of all the `graph-rewrite` findings on the untouched model, and gives each finding
/// the setting that worked.
void add_workaround(const ReplayedSide& replayed, std::vector<Finding>& findings);

}  // namespace whydiff
