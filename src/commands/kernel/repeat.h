#pragma once

#include "commands/kernel/study.h"

namespace whydiff::kernel {

/// The control for what is said about whole runs: each side is run again, unchanged, past the first difference and any
/// sudden parting. A glitch that does not recur would otherwise seem a tipped branch, and seem cured by any setting.
/// What differs from its repeat is added to `steps`.
void repeat_runs(Bench& bench, const Study& study, StepResults& steps);

}  // namespace whydiff::kernel
