#pragma once

#include "align/identify.h"
#include "trace/truth.h"

namespace whydiff {

/// The model's tensors, by which those of a compiler's own graph are told. The truth must outlive them.
align::KnownTensors true_tensors(const Truth& truth);

}  // namespace whydiff
