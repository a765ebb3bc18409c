#include "core/small_types.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace whydiff {
namespace {

constexpr std::array<double, 8> kSizesOfF4{0, 0.5, 1, 1.5, 2, 3, 4, 6};
constexpr std::uint8_t kSignOfF4 = 8;
constexpr int kBiasOfE8m0 = 127;
constexpr std::uint8_t kNanOfE8m0 = 0xff;

}  // namespace

std::uint8_t double_to_f4(double value) {
  if (std::isnan(value)) return kSignOfF4;
  const double size = std::min(round_to(DType::f4e2m1, std::abs(value)), kSizesOfF4.back());
  return (std::signbit(value) ? kSignOfF4 : 0) | (std::ranges::find(kSizesOfF4, size) - kSizesOfF4.begin());
}

double f4_to_double(std::uint8_t bits) {
  const double size = kSizesOfF4[bits % kSignOfF4];
  return (bits & kSignOfF4) != 0 ? -size : size;
}

std::uint8_t double_to_e8m0(double value) {
  const double size = round_to(DType::f8e8m0, std::abs(value));
  if (!std::isfinite(size)) return kNanOfE8m0;
  return size == 0 ? 0 : std::ilogb(size) + kBiasOfE8m0;
}

double e8m0_to_double(std::uint8_t bits) { return bits == kNanOfE8m0 ? NAN : std::ldexp(1.0, bits - kBiasOfE8m0); }

}  // namespace whydiff
