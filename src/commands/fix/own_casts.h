#pragma once

#include "commands/fix/ranges.h"
#include "commands/fix/trials.h"

namespace whydiff {

/// The model's own Casts to f16 overflow on exact too. This names those that do, if that moves an output: the outputs
/// that a conversion would be held to are then wrong themselves.
Names harmful_casts(const Truth& truth, const Ranges& ranges, Trials& trials);

}  // namespace whydiff
