#pragma once

#include "causes/examination.h"

namespace whydiff {

/// The origin of an input that a dump lacks, and that the user gave for it.
constexpr std::string_view kGivenOrigin = "--input";

/// Reconsiders a `wrong-operator` finding if the operator reads an input that the side's dump lacks. A usual mistake
/// in preprocessing that explains the tensor makes it `input-mismatch`. An error with no pattern or place could come
/// from any other input, and makes it `divergence`.
void doubt_assumed_input(const Examination& examination, const Check& check, Finding& finding);

/// Two devices rarely go wrong at the same operator. More often the model is not theirs, or an input is in doubt: one
/// that only `--input` gave, or one that nothing gave, so that the layouts are not certain. The same goes for a
/// fault of the reference that the target does not bear out.
void doubt_shared_faults(const Truth& truth, const Names& only_given, Report& report);

}  // namespace whydiff
