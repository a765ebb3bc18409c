#include "core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/float8.h"

namespace whydiff {
namespace {

struct TypeRow {
  DType type;
  std::string_view name;
  std::size_t size;
};

constexpr std::array<TypeRow, 23> kTypes{{
    {DType::f32, "f32", 4},
    {DType::f64, "f64", 8},
    {DType::f16, "f16", 2},
    {DType::bf16, "bf16", 2},
    {DType::i64, "i64", 8},
    {DType::i32, "i32", 4},
    {DType::i16, "i16", 2},
    {DType::i8, "i8", 1},
    {DType::i4, "i4", 1},
    {DType::i2, "i2", 1},
    {DType::u64, "u64", 8},
    {DType::u32, "u32", 4},
    {DType::u16, "u16", 2},
    {DType::u8, "u8", 1},
    {DType::u4, "u4", 1},
    {DType::u2, "u2", 1},
    {DType::boolean, "bool", 1},
    {DType::f8e4m3fn, "f8e4m3fn", 1},
    {DType::f8e4m3fnuz, "f8e4m3fnuz", 1},
    {DType::f8e5m2, "f8e5m2", 1},
    {DType::f8e5m2fnuz, "f8e5m2fnuz", 1},
    {DType::f8e8m0, "f8e8m0", 1},
    {DType::f4e2m1, "f4e2m1", 1},
}};

constexpr FloatFormat kF4e2m1{0x1p-2, 6.0, 1.0, 0.5};
constexpr FloatFormat kF8e8m0{0x1p-1, 0x1p127, 0x1p-127, 0x1p-127};
constexpr FloatFormat kF8e4m3fn{0x1p-4, 448.0, 0x1p-6, 0x1p-9};
constexpr FloatFormat kF8e4m3fnuz{0x1p-4, 240.0, 0x1p-7, 0x1p-10};
constexpr FloatFormat kF8e5m2{0x1p-3, 57344.0, 0x1p-14, 0x1p-16};
constexpr FloatFormat kF8e5m2fnuz{0x1p-3, 57344.0, 0x1p-15, 0x1p-17};
constexpr FloatFormat kF16{0x1p-11, 65504.0, 0x1p-14, 0x1p-24};
constexpr FloatFormat kBf16{0x1p-8, 0x1.fep127, 0x1p-126, 0x1p-133};
constexpr FloatFormat kF32{0x1p-24, 0x1.fffffep127, 0x1p-126, 0x1p-149};
constexpr FloatFormat kF64{0x1p-53, 0x1.fffffffffffffp1023, 0x1p-1022, 0x1p-1074};
constexpr double kInf = std::numeric_limits<double>::infinity();

const TypeRow& row_of(DType type) { return *std::ranges::find(kTypes, type, &TypeRow::type); }

/// Adding a number whose last bit has the weight of the format's makes the hardware do the rounding.
double round_to_format(const FloatFormat& format, double value) {
  const double size = std::abs(value);
  if (std::isnan(value)) return value;
  if (size > 2 * format.largest) return std::copysign(kInf, value);
  constexpr std::uint64_t kExponentBits = 0x7ff0000000000000;
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) & kExponentBits);
  const double spacing = std::max(binade * 2 * format.unit_roundoff, format.smallest_subnormal);
  const double shifter = spacing * 0x1p52;
  const double rounded = (size + shifter) - shifter;
  return std::copysign(rounded > format.largest ? kInf : rounded, value);
}

}  // namespace

std::string_view name_of(DType type) { return row_of(type).name; }

std::size_t size_of(DType type) { return row_of(type).size; }

bool is_float(DType type) {
  return type == DType::f32 || type == DType::f64 || type == DType::f16 || type == DType::bf16 || is_f8(type) ||
         type == DType::f8e8m0 || type == DType::f4e2m1;
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &TypeRow::name);
  return row == kTypes.end() ? std::nullopt : std::optional(row->type);
}

std::optional<DType> dtype_from_onnx(std::int64_t number) {
  for (const TypeRow& row : kTypes) {
    if (static_cast<std::int64_t>(row.type) == number) return row.type;
  }
  return std::nullopt;
}

const FloatFormat& format_of(DType float_type) {
  switch (float_type) {
    case DType::f4e2m1: return kF4e2m1;
    case DType::f8e8m0: return kF8e8m0;
    case DType::f8e4m3fn: return kF8e4m3fn;
    case DType::f8e4m3fnuz: return kF8e4m3fnuz;
    case DType::f8e5m2: return kF8e5m2;
    case DType::f8e5m2fnuz: return kF8e5m2fnuz;
    case DType::f16: return kF16;
    case DType::bf16: return kBf16;
    case DType::f32: return kF32;
    default: return kF64;
  }
}

double round_to(DType float_type, double value) {
  if (float_type == DType::f64) return value;
  const double rounded = round_to_format(format_of(float_type), value);
  return is_fnuz(float_type) && rounded == 0 ? 0 : rounded;
}

double f16_to_double(std::uint16_t bits) {
  const std::uint64_t exponent = (bits >> 10) & 0x1f;
  const std::uint64_t fraction = bits & 0x3ff;
  const std::uint64_t wide_exponent = exponent == 0x1f ? 0x7ff : exponent + (1023 - 15);
  const double size = exponent == 0 ? static_cast<double>(fraction) * kF16.smallest_subnormal
                                    : std::bit_cast<double>(wide_exponent << 52 | fraction << 42);
  return (bits & 0x8000) != 0 ? -size : size;
}

double bf16_to_double(std::uint16_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

std::uint16_t double_to_bf16(double value) {
  if (std::isnan(value)) return std::signbit(value) ? 0xffc0 : 0x7fc0;
  return std::bit_cast<std::uint32_t>(static_cast<float>(round_to_format(kBf16, value))) >> 16;
}

}  // namespace whydiff
