#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// The origin of an input that a dump lacks, and that the user gave for it.
constexpr std::string_view kGivenOrigin = "--input";

/// An `input-mismatch`, if the check reads an input that the side's dump lacks, and a usual mistake in preprocessing
/// explains its tensor.
std::optional<Finding> find_changed_input(const ReplayedSide& replayed, const Check& check);

/// Reconsiders a `wrong-operator` finding if its first node reads an input that the side's dump lacks. An error with no
/// pattern or place, and that no later node shares, could come from any other input. That makes it `divergence`.
void doubt_assumed_input(const ReplayedSide& replayed, Finding& finding);

/// Two devices rarely go wrong at the same operator. More often the model is not theirs, or an input is in doubt: one
/// that only `--input` gave, or one that nothing gave, so that the layouts are not certain. The same goes for a
/// fault of the reference that the target does not bear out.
void doubt_shared_faults(const Truth& truth, const Names& only_given, Report& report);

}  // namespace whydiff
