#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// The goals that fail with only these errors put into a run on exact, and not through mere rounding of the tensors.
Names spoiled_by(const ReplayedSide& replayed, const Alterations& errors, const Names& goals);

/// Says whether these errors alone make the outputs go wrong as the side's did.
void add_effect(const ReplayedSide& replayed, const Alterations& errors, Finding& finding);

}  // namespace whydiff
