#pragma once

#include "trace/truth.h"

namespace whydiff {

/// The matrix that a product of the twin's multiplies by, if it holds that in packed blocks and is far from the
/// original's. `result` is the product's tensor in the twin.
std::optional<Tensor> unpacked_if_wrong(const Truth& converted, const std::string& result, const Tensor& original);

}  // namespace whydiff
