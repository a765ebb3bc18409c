#pragma once

#include "findings/requantization.h"

namespace whydiff {

/// The repair as lines of Python for ONNX Runtime's quantizers. None if nothing changed.
Names recipe_of(const Requantization& repair);

}  // namespace whydiff
