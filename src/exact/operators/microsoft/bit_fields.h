#pragma once

#include "exact/call.h"

namespace whydiff::exact::microsoft {

/// The attribute's value. Only widths that divide a byte are implemented.
int field_width(const Call& call, const std::string& attribute);
/// Splits each byte along the last axis into its fields, low bits first, and keeps the first `count` of each row.
Tensor fields_of(const Tensor& bytes, int bits, Index count);
/// The zero point where none is given.
inline double middle_level(int bits) { return 1 << (bits - 1); }

}  // namespace whydiff::exact::microsoft
