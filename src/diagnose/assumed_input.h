#pragma once

#include "diagnose/examination.h"

namespace whydiff {

/// Reconsiders a `wrong-operator` finding if the operator reads an input that the side's dump lacks. A usual mistake
/// in preprocessing that explains the tensor makes it `input-mismatch`. An error with no pattern or place could come
/// from any other input, and makes it `divergence`.
void doubt_assumed_input(const Examination& examination, const Check& check, Finding& finding);

}  // namespace whydiff
