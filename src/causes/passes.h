#pragma once

#include "causes/reruns.h"

namespace whydiff {

/// ONNX Runtime with these passes off, or with all optimisations off if there are none.
Spec without_passes(const Spec& spec, const Names& passes);

/// The fewest of ONNX Runtime's passes that must be turned off, beside `already`, to cure what `observe` sees in the
/// experiment's control. Empty if turning off all that have names is not enough.
Names guilty_passes(const ReplayedSide& replayed, const Observation& observe, Experiment& experiment,
                    const Names& already = {});

/// Tries turning off the passes of all the `graph-rewrite` findings on the untouched model, and gives each finding
/// the setting that worked.
void add_workaround(const ReplayedSide& replayed, std::vector<Finding>& findings);

}  // namespace whydiff
