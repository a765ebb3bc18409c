#pragma once

#include "commands/fix/mixing.h"

namespace whydiff {

/// The true values of the tensors that the outputs are joined or scaled from, such as a detector's boxes and its
/// scores. In the output, the noise of the large ones can excuse an error in the small ones, and a search would settle
/// for that.
TensorMap pieces_of_outputs(const Mixer& mixer, const Truth& truth);

}  // namespace whydiff
