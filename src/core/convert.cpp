// Conversion between element types, through a block of doubles or of 64-bit integers.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "core/float8.h"
#include "core/small_types.h"
#include "core/tensor.h"

namespace whydiff {
namespace {

constexpr std::int64_t kBlock = 512;

template <typename Stored, typename Wide, typename Convert>
void load(const std::byte* source, Wide* wide, std::int64_t count, Convert convert) {
  for (std::int64_t i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, source + i * sizeof(Stored), sizeof(Stored));
    wide[i] = convert(value);
  }
}

/// A table is several times faster than decoding, and every product widens its f16 weights.
const std::vector<float>& f16_values() {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(1 << 16);
    for (std::size_t bits = 0; bits < values.size(); ++bits) values[bits] = static_cast<float>(f16_to_double(bits));
    return values;
  }();
  return kValues;
}

template <typename Wide>
void widen(DType from, const std::byte* source, Wide* wide, std::int64_t count) {
  const auto cast = [](auto value) { return static_cast<Wide>(value); };
  switch (from) {
    case DType::f64: return load<double>(source, wide, count, cast);
    case DType::f32: return load<float>(source, wide, count, cast);
    case DType::f16:
      return load<std::uint16_t>(source, wide, count,
                                 [&values = f16_values()](auto bits) { return double{values[bits]}; });
    case DType::bf16: return load<std::uint16_t>(source, wide, count, bf16_to_double);
    case DType::f8e4m3fn:
    case DType::f8e4m3fnuz:
    case DType::f8e5m2:
    case DType::f8e5m2fnuz:
      return load<std::uint8_t>(source, wide, count, [&values = f8_values(from)](auto bits) { return values[bits]; });
    case DType::f8e8m0: return load<std::uint8_t>(source, wide, count, e8m0_to_double);
    case DType::f4e2m1: return load<std::uint8_t>(source, wide, count, f4_to_double);
    case DType::i64: return load<std::int64_t>(source, wide, count, cast);
    case DType::i32: return load<std::int32_t>(source, wide, count, cast);
    case DType::i16: return load<std::int16_t>(source, wide, count, cast);
    case DType::i8:
    case DType::i4:
    case DType::i2: return load<std::int8_t>(source, wide, count, cast);
    case DType::u64: return load<std::uint64_t>(source, wide, count, cast);
    case DType::u32: return load<std::uint32_t>(source, wide, count, cast);
    case DType::u16: return load<std::uint16_t>(source, wide, count, cast);
    case DType::u8:
    case DType::u4:
    case DType::u2: return load<std::uint8_t>(source, wide, count, cast);
    case DType::boolean: return load<std::uint8_t>(source, wide, count, [](std::uint8_t byte) { return byte != 0; });
  }
}

std::int64_t whole(std::int64_t value, DType /*to*/) { return value; }

std::int64_t whole(double value, DType to) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63 && to == DType::u64) {
    return value >= 0x1p64 ? -1 : static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
  }
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::max(value, -0x1p63));
}

template <typename Stored, typename Wide, typename Convert>
void store(const Wide* wide, std::byte* destination, std::int64_t count, Convert convert) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<Stored>(convert(wide[i]));
    std::memcpy(destination + i * sizeof(Stored), &value, sizeof(Stored));
  }
}

template <typename Wide>
void narrow(const Wide* wide, DType to, std::byte* destination, std::int64_t count) {
  const auto same = [](Wide value) { return value; };
  const auto integer = [to](Wide value) { return whole(value, to); };
  switch (to) {
    case DType::f64: return store<double>(wide, destination, count, same);
    case DType::f32: return store<float>(wide, destination, count, same);
    case DType::f16: return store<std::uint16_t>(wide, destination, count, [](double x) { return double_to_f16(x); });
    case DType::bf16: return store<std::uint16_t>(wide, destination, count, double_to_bf16);
    case DType::f8e4m3fn:
    case DType::f8e4m3fnuz:
    case DType::f8e5m2:
    case DType::f8e5m2fnuz:
      return store<std::uint8_t>(wide, destination, count, [to](double x) { return double_to_f8(to, x); });
    case DType::f8e8m0: return store<std::uint8_t>(wide, destination, count, double_to_e8m0);
    case DType::f4e2m1: return store<std::uint8_t>(wide, destination, count, double_to_f4);
    case DType::i64:
    case DType::u64: return store<std::uint64_t>(wide, destination, count, integer);
    case DType::i32:
    case DType::u32: return store<std::uint32_t>(wide, destination, count, integer);
    case DType::i16:
    case DType::u16: return store<std::uint16_t>(wide, destination, count, integer);
    case DType::i8:
    case DType::u8: return store<std::uint8_t>(wide, destination, count, integer);
    case DType::u4: return store<std::uint8_t>(wide, destination, count, [&](Wide x) { return integer(x) & 15; });
    case DType::i4:
      return store<std::int8_t>(wide, destination, count, [&](Wide x) { return ((integer(x) & 15) ^ 8) - 8; });
    case DType::u2: return store<std::uint8_t>(wide, destination, count, [&](Wide x) { return integer(x) & 3; });
    case DType::i2:
      return store<std::int8_t>(wide, destination, count, [&](Wide x) { return ((integer(x) & 3) ^ 2) - 2; });
    case DType::boolean: return store<std::uint8_t>(wide, destination, count, [](Wide x) { return x != 0; });
  }
}

template <typename Wide>
void convert_through(DType from, const std::byte* source, DType to, std::byte* destination, std::int64_t count) {
  const std::size_t from_size = size_of(from);
  const std::size_t to_size = size_of(to);
  std::array<Wide, kBlock> wide;
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const std::int64_t length = std::min(kBlock, count - first);
    widen(from, source + first * from_size, wide.data(), length);
    narrow(wide.data(), to, destination + first * to_size, length);
  }
}

}  // namespace

/// It has no branches and is in this file, so that the loops above take it in.
std::uint16_t double_to_f16(double value) {
  constexpr std::uint64_t kExponentBits = std::uint64_t{0x7ff} << 52;
  const double size = std::abs(value) < 0x1p16 ? std::abs(value) : 0x1p16;
  const double normal = size > 0x1p-14 ? size : 0x1p-14;
  // Beside this lever, the last bits of a double count the size in f16's steps.
  const std::uint64_t lever = (std::bit_cast<std::uint64_t>(normal) & kExponentBits) + (std::uint64_t{42} << 52);
  const std::uint64_t steps = std::bit_cast<std::uint64_t>(size + std::bit_cast<double>(lever)) - lever;
  const std::uint64_t bits = steps + ((lever - std::bit_cast<std::uint64_t>(0x1p28)) >> 42);
  const std::uint64_t sign = (std::bit_cast<std::uint64_t>(value) >> 48) & 0x8000;
  return static_cast<std::uint16_t>(sign | bits | (std::isnan(value) ? 0x200 : 0));
}

void convert_elements(DType from, const std::byte* source, DType to, std::byte* destination, std::int64_t count) {
  if (from == DType::f64 && to == DType::f64) {
    std::copy_n(source, count * sizeof(double), destination);
  } else if (to == DType::f64) {
    widen(from, source, reinterpret_cast<double*>(destination), count);
  } else if (is_float(from) || is_float(to)) {
    convert_through<double>(from, source, to, destination, count);
  } else {
    convert_through<std::int64_t>(from, source, to, destination, count);
  }
}

}  // namespace whydiff
