#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace whydiff {

/// Element types, numbered as in ONNX. In memory, a type of under 8 bits takes a whole byte.
enum class DType : std::uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

/// "f32", "i64", "bool" and so on.
std::string_view name_of(DType type);
std::size_t size_of(DType type);
bool is_float(DType type);
std::optional<DType> dtype_named(std::string_view name);
/// Nothing for the ONNX types that whydiff does not hold, such as strings.
std::optional<DType> dtype_from_onnx(std::int64_t number);

/// What a floating-point type can hold.
struct FloatFormat {
  double unit_roundoff;  ///< The largest relative error of rounding to nearest.
  double largest;
  double smallest_normal;
  double smallest_subnormal;
};

const FloatFormat& format_of(DType float_type);

/// The nearest value of a float type, ties to even, in one rounding. What does not fit becomes Inf.
double round_to(DType float_type, double value);

double f16_to_double(std::uint16_t bits);
double bf16_to_double(std::uint16_t bits);
std::uint16_t double_to_f16(double value);
std::uint16_t double_to_bf16(double value);

}  // namespace whydiff
