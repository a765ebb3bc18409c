#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// The level at which the side multiplies by weights that the model dequantizes. Nothing if its runtime does not say.
std::optional<std::int64_t> default_accuracy_level(const Side& side);

/// The finding for the goals that the roundings which the model permits spoil by themselves. It takes them out of
/// `goals`.
std::optional<Finding> explain_permitted_rounding(ReplayedSide& replayed, Names& goals);

}  // namespace whydiff
