#pragma once

#include <optional>

#include "replay/check.h"

// A recording does not show all that a device did: it may store what was not recorded, and not read what was.

namespace whydiff {

class Replayer;

/// A step that failed as it stands.
struct Failure {
  const Expectation& expectation;
  const Assessment& assessment;
  const Tensor& got;
};

/// Its check if the weights, inner tensors and sums are stored too, where they may overflow or vanish. Nothing unless
/// that is healthy.
std::optional<Check> check_with_all_stored(Truth& truth, const Failure& failure);

/// Its check as the end of a fusion, which reads none of the tensors that were recorded inside it.
std::optional<Check> check_as_fused(const Replayer& replayer, const Failure& failure);

}  // namespace whydiff
