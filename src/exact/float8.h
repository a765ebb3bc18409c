#pragma once

#include "exact/call.h"

namespace whydiff::exact {

/// Whether it is a float type of 8 bits or fewer.
inline bool is_small_float(DType type) { return is_float(type) && size_of(type) == 1; }

/// The values in such a type, as Cast and QuantizeLinear give them under the attributes `saturate` and `round_mode`.
Value to_small_float(const Call& call, const Reals& x, DType type);

}  // namespace whydiff::exact
