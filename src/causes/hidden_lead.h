#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Whether the untouched outputs differ from the exposed ones in a way that may be a fault which exposing hides.
/// `has_faults` is whether the exposed run showed any.
bool has_hidden_lead(const ReplayedSide& replayed, bool has_faults);

}  // namespace whydiff
