#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"

/// The four 8-bit float types. Only f8e5m2 has Inf; the two `fnuz` types have no -0, and use its pattern for NaN.
namespace whydiff {

constexpr std::array<DType, 4> kF8Types{DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz};

constexpr bool is_f8(DType type) { return type >= kF8Types.front() && type <= kF8Types.back(); }
constexpr bool is_fnuz(DType type) { return type == DType::f8e4m3fnuz || type == DType::f8e5m2fnuz; }

/// The value of each bit pattern.
const std::array<float, 256>& f8_values(DType type);
/// Rounds to nearest. What does not fit becomes Inf, or NaN in a type that has no Inf.
std::uint8_t double_to_f8(DType type, double value);

}  // namespace whydiff
