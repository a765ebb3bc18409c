#pragma once

#include <optional>

#include "replay/check.h"

namespace whydiff {

class Replayer;

/// A step's check as the end of a fusion, which reads none of the tensors that were recorded inside it. Nothing unless
/// that is healthy.
std::optional<Check> check_as_fused(const Replayer& replayer, const Failure& failure);

}  // namespace whydiff
