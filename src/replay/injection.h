#pragma once

#include "core/tensor.h"

namespace whydiff {

/// The value that exact `computed`, moved by the error that the device made: it gave `got` where `replayed` was due.
Tensor with_error(const Tensor& computed, const Tensor& replayed, const Tensor& got);

}  // namespace whydiff
