#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "core/dtype.h"

namespace whydiff {

/// How a device holds a real number.
enum class Number : std::uint8_t {
  f64,
  f32,
  /// f32's range with f16's digits.
  tf32,
  f16,
  bf16,
  f8e4m3fn,
  f8e5m2,
  /// 8-bit integers with a scale: one for each activation, for each channel of a weight, or for each block of operands.
  i8,
};

enum class SumOrder : std::uint8_t { pairwise, sequential };
enum class Rounding : std::uint8_t { nearest, toward_zero };
enum class Subnormals : std::uint8_t { kept, flushed };
enum class Overflow : std::uint8_t { inf, saturates };
/// What the toolchain does with a constant that the storage cannot hold, such as an attention mask.
enum class LargeConstants : std::uint8_t { clamped, overflow };

/// One side's arithmetic. An empty field was neither stated nor shown, and acts as its comment says.
struct DeviceModel {
  /// Of activations.
  Number storage = Number::f32;
  /// As the storage.
  std::optional<Number> weights;
  /// Of products. As they are stored.
  std::optional<Number> operands;
  /// At least f32, which the simulation takes as exact.
  std::optional<Number> accumulator;
  /// The worse of both: terms are added one at a time, and a total that does not fit overflows.
  std::optional<SumOrder> order;
  /// To nearest.
  std::optional<Rounding> rounding;
  /// Kept.
  std::optional<Subnormals> subnormals;
  /// To Inf.
  std::optional<Overflow> overflow;
  /// Clamped.
  std::optional<LargeConstants> constants;

  bool operator==(const DeviceModel&) const = default;
};

std::string_view name_of(Number number);
/// For i8, the range is f32's and the roundoff is that of the largest value on the grid.
const FloatFormat& format_of(Number number);
Number number_of(DType float_type);
/// The narrowest tensor type that holds its values.
DType dtype_of(Number number);

/// The fields that are set, in the words of the JSON and of `emulate:`.
std::vector<std::pair<std::string, std::string>> fields_of(const DeviceModel& device);
/// False if there is no such field. Throws on an unknown word.
bool set_field(DeviceModel& device, std::string_view field, std::string_view word);

}  // namespace whydiff
