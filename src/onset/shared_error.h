#pragma once

#include "align/pairing.h"

namespace whydiff {

/// Whether the later tensor's error is the earlier one's, carried along some path.
bool share_an_error(const TensorPair& earlier, const TensorPair& later);

}  // namespace whydiff
