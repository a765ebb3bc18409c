#pragma once

#include <optional>

#include "replay/check.h"

// A recording does not show all that a device did: it may store what was not recorded.

namespace whydiff {

/// The check of a step that failed, if it is healthy as this other account of it.
std::optional<Check> check_as(Truth& truth, const Failure& failure, const Scenario& scenario);

/// Its check if the weights, inner tensors and sums are stored too, where they may overflow or vanish. Nothing unless
/// that is healthy.
std::optional<Check> check_with_all_stored(Truth& truth, const Failure& failure);

}  // namespace whydiff
