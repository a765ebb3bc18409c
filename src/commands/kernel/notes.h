#pragma once

#include "commands/kernel/study.h"

/// What the user should know besides the verdicts.
namespace whydiff::kernel {

/// What was done to the case's arguments and range, to run it.
void note_arguments(const Program& program, const Build& build, Facts& notes);

/// A `global` that is too small, or an `output` in place of a `next`, makes both sides agree on doing nothing.
void note_idle_states(const Build& reference, const Frames& run, Facts& notes);

/// Results that say nothing, and differences that were excused.
void note_results(const Study& study, const StepChecks& steps, Facts& notes);

}  // namespace whydiff::kernel
