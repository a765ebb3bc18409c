#pragma once

#include <cstdint>

#include "core/dtype.h"

/// The types of under 8 bits, and the 8-bit exponent that scales blocks of them.
namespace whydiff {

/// In a file or a runtime. In a Tensor, every type takes whole bytes.
inline int bits_of(DType type) {
  if (type == DType::u2 || type == DType::i2) return 2;
  if (type == DType::u4 || type == DType::i4 || type == DType::f4e2m1) return 4;
  return 8 * static_cast<int>(size_of(type));
}
inline bool is_packed(DType type) { return bits_of(type) < 8; }

/// f4e2m1 has neither Inf nor NaN. It saturates, and NaN becomes -0, as in ONNX's conformance data.
std::uint8_t double_to_f4(double value);
double f4_to_double(std::uint8_t bits);

/// f8e8m0 holds NaN and the powers of two from 2^-127 to 2^127. The sign is dropped, a tie rounds up, what is too small
/// becomes the least value, and what is too large becomes NaN.
std::uint8_t double_to_e8m0(double value);
double e8m0_to_double(std::uint8_t bits);

}  // namespace whydiff
