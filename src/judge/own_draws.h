#pragma once

#include "trace/truth.h"

namespace whydiff {

/// The tensors on which a recording cannot be held against the truth, because that follows from recorded draws which
/// this one does not share.
NameSet after_other_draws(const Truth& truth, const Recording& recording);

}  // namespace whydiff
