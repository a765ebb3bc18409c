#pragma once

#include <vector>

#include "replay/open_facts.h"
#include "replay/step_test.h"

// Where the specification leaves the answer open, a step is right by any legal one.

namespace whydiff {

/// `got`, with the expected values in the places where its own are as legal as those.
Tensor without_free_values(const Expectation& expectation, const Tensor& expected, const Tensor& got);

/// For a step that fails. Replaces the expectation and its assessment if other legal answers make it right.
void try_other_readings(Truth& truth, Expectation& expectation, Assessment& assessment, const Tensor& got, Care care);

/// The scenario's result with no rounding, by these readings of a side. It has the side's values, from `got`, only in
/// places that are open on the scenario's own leaves. Throws what `evaluate` does.
Tensor with_readings(Truth& truth, Scenario scenario, const std::vector<Reading>& readings, const Tensor& got);

/// How a step that is right departs from exact's own answers.
std::vector<Reading> readings_in(const Expectation& expectation, const Tensor& got);

}  // namespace whydiff
