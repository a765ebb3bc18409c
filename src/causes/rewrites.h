#pragma once

#include "causes/faults.h"

namespace whydiff {

/// On a vendor's runtime, adds the faults that exposing the tensors hid, and marks those that its optimiser causes.
void find_rewrites(ReplayedSide& replayed, Faults& faults);

}  // namespace whydiff
