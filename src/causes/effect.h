#pragma once

#include "causes/examination.h"

namespace whydiff {

/// The goals that fail with only these errors put into a run on exact, and not through mere rounding of the tensors.
Names spoiled_by(const Examination& examination, const Alterations& errors, const Names& goals);

/// Says whether these errors alone make the outputs go wrong as the side's did.
void add_effect(const Examination& examination, const Alterations& errors, Finding& finding);

}  // namespace whydiff
