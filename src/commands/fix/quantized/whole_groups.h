#pragma once

#include "commands/fix/quantized/models.h"
#include "ir/revision.h"

namespace whydiff::requantize {

/// An integer kernel has one width for its activations. So where a node has both, its 8-bit ones are converted to 16
/// bits next to it, on the same grid. No value changes.
Revision with_uniform_groups(const Models& models, const Revision& revision);

}  // namespace whydiff::requantize
