#pragma once

#include "commands/soak/workload.h"
#include "core/fact.h"

namespace whydiff {

/// Makes each case a batch of `size` along the first axis, by stacking it with the following ones. An ONNX model that
/// declares a batch of 1 is replaced by a copy that declares this one. Throws if the inputs have another batch size.
void make_batches(Workload& workload, int size, Facts& notes);

}  // namespace whydiff
