#pragma once

#include "exact/call.h"

namespace whydiff::exact {

/// The values in an 8-bit float type, as Cast and QuantizeLinear give them under their `saturate` attribute.
Value to_f8(const Call& call, const Reals& x, DType type);

}  // namespace whydiff::exact
