#pragma once

#include "commands/kernel/single_steps.h"

namespace whydiff::kernel {

/// For a target whose steps failed `strict`, and which may add in another order than the reference. Any order of a sum
/// is right, so its errors are excused if they are no larger than an order can make them, and if they behave as an
/// order's do: they must shrink when most terms are zero, while a term that is lost or narrowed stays wrong.
StepResults allow_any_order(const Panel& panel, Build& target, const Sampling& sampling, Perturber perturber,
                            StepResults strict);

}  // namespace whydiff::kernel
