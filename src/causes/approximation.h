#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Functions that are within the allowance for approximations, but without whose coarse values some goals pass. Those
/// are taken out of `goals`. `errors` holds what each of the side's operators added, and makes all the goals fail.
std::optional<Finding> find_approximation(ReplayedSide& replayed, const Alterations& errors, Names& goals);

}  // namespace whydiff
