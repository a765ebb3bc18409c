#include "core/float8.h"

#include <cmath>
#include <limits>

namespace whydiff {
namespace {

constexpr std::uint8_t kSign = 0x80;
constexpr std::uint8_t kInfOfE5m2 = 0x7c;

int fraction_bits(const FloatFormat& format) { return -std::ilogb(format.unit_roundoff) - 1; }

std::array<float, 256> decode_all(DType type) {
  const FloatFormat& format = format_of(type);
  const int steps = 1 << fraction_bits(format);
  std::array<float, 256> values{};
  for (int bits = 0; bits < kSign; ++bits) {
    const double size = bits < steps ? bits * format.smallest_subnormal
                                     : std::ldexp((steps + bits % steps) * format.smallest_subnormal, bits / steps - 1);
    values[bits] = size <= format.largest ? static_cast<float>(size) : std::numeric_limits<float>::quiet_NaN();
    if (type == DType::f8e5m2 && bits == kInfOfE5m2) values[bits] = std::numeric_limits<float>::infinity();
    values[kSign | bits] = -values[bits];
  }
  if (is_fnuz(type)) values[kSign] = std::numeric_limits<float>::quiet_NaN();
  return values;
}

}  // namespace

const std::array<float, 256>& f8_values(DType type) {
  static const std::array tables{decode_all(kF8Types[0]), decode_all(kF8Types[1]), decode_all(kF8Types[2]),
                                 decode_all(kF8Types[3])};
  return tables.at(static_cast<std::size_t>(type) - static_cast<std::size_t>(kF8Types.front()));
}

std::uint8_t double_to_f8(DType type, double value) {
  const double rounded = round_to(type, value);
  const std::uint8_t sign = std::signbit(rounded) ? kSign : 0;
  if (!std::isfinite(rounded)) {
    if (type == DType::f8e5m2) return sign | (std::isinf(rounded) ? kInfOfE5m2 : 0x7e);
    return is_fnuz(type) ? kSign : sign | 0x7f;
  }
  const FloatFormat& format = format_of(type);
  const double size = std::abs(rounded);
  // Counted from the least normal binade, whose spacing the subnormals share.
  const int binade = size < format.smallest_normal ? 0 : std::ilogb(size / format.smallest_normal);
  const auto steps = static_cast<int>(std::ldexp(size / format.smallest_subnormal, -binade));
  return sign | ((binade << fraction_bits(format)) + steps);
}

}  // namespace whydiff
