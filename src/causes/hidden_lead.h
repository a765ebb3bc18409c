#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// The outputs as they were while every tensor was exposed.
TensorMap exposed_outputs(const Side& side);

/// Whether the untouched outputs differ from the exposed ones in a way that may be a fault which exposing hides.
/// `has_faults` is whether the exposed run showed any.
bool has_hidden_lead(const ReplayedSide& replayed, bool has_faults);

}  // namespace whydiff
