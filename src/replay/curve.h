#pragma once

#include <optional>

#include "replay/expectation.h"

// A polynomial or a table errs by a smooth function of its argument, which crosses zero unless it is slight. A wrong
// lane has no such curve, and a wrong constant errs one way.

namespace whydiff {

/// `got` without the error that such a curve explains. Nothing unless the step has a function of each element, and its
/// error is such a curve, no larger than approximations have.
std::optional<Tensor> without_curve(const Truth& truth, const Expectation& expectation, const Tensor& got);

/// Whether the step is a formula that the graph spells out around a function, as GELU is around erf.
bool spells_out_function(const Truth& truth, const Expectation& expectation);

}  // namespace whydiff
