#pragma once

#include <vector>

#include "replay/expectation.h"

namespace whydiff {

/// Flags the results of a quantizer that stand exactly on a tie which no rounding can tip: every operation up to it is
/// exact, however the device arranges them. `inputs` are those of the scenario's last node. Empty if there are none.
std::vector<bool> exact_ties(const Truth& truth, const Scenario& scenario, const std::vector<Tensor>& inputs);

}  // namespace whydiff
