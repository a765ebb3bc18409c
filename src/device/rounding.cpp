#include "device/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace whydiff {
namespace {

/// As in llama.cpp's Q8_0 and OpenVINO's dynamic quantization.
constexpr std::size_t kBlockSize = 32;
constexpr double kLargestLevel = 127;
/// A value on the grid may have been held in f32 since, and must not be cut to the level below.
constexpr double kOnTheGrid = 1 + 0x1p-20;

void round_to_grid(std::span<double> values, bool truncates) {
  double peak = 0;
  for (const double value : values) peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  const double step = peak / kLargestLevel;
  if (step == 0) return;
  for (double& value : values)
    value = step * (truncates ? std::trunc(value / step * kOnTheGrid) : std::nearbyint(value / step));
}

}  // namespace

void round_values(std::span<double> values, Number number, const DeviceModel& device) {
  if (number == Number::f64) return;
  const bool truncates = device.rounding == Rounding::toward_zero;
  if (number == Number::i8) {
    round_to_grid(values, truncates);
    return;
  }
  const FloatFormat format = format_of(number);
  const double least = device.subnormals == Subnormals::flushed ? format.smallest_normal : 0;
  const double beyond = device.overflow == Overflow::saturates ? format.largest : HUGE_VAL;
  const double truncation = truncates ? 1 : 0;
  constexpr std::uint64_t kExponentBits = std::uint64_t{0x7ff} << 52;
  for (double& value : values) {
    const double size = std::min(std::abs(value), 4 * format.largest);
    const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) & kExponentBits);
    const double step = std::max(binade * 2 * format.unit_roundoff, format.smallest_subnormal);
    // Beside a number this large, a double has no digits left below the step.
    const double lever = step * 0x1p52;
    double rounded = (size + lever) - lever;
    const double cut = rounded > size ? step * truncation : 0;
    rounded -= cut;
    value = std::copysign(rounded > format.largest ? beyond : rounded < least ? 0 : rounded, value);
  }
}

Tensor rounded_by(const Tensor& tensor, Number number, const DeviceModel& device) {
  Tensor result = rounded_to(tensor, DType::f64);
  round_values(result.writable<double>(), number, device);
  return result;
}

Tensor clamped_to(const Tensor& tensor, const FloatFormat& format) {
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) {
    if (std::isfinite(value)) value = std::clamp(value, -format.largest, format.largest);
  }
  return result;
}

exact::Sums sums_of(const DeviceModel& device, double phase) {
  exact::Sums sums;
  if (device.operands) {
    sums.operands = [device](std::span<double> factors) {
      const std::size_t block = device.operands == Number::i8 ? kBlockSize : factors.size();
      for (std::size_t at = 0; at < factors.size(); at += block) {
        round_values(factors.subspan(at, std::min(block, factors.size() - at)), *device.operands, device);
      }
    };
  }
  const Number accumulator = device.accumulator.value_or(Number::f32);
  const bool is_narrow = format_of(accumulator).unit_roundoff > format_of(Number::f32).unit_roundoff;
  if (is_narrow && device.order != SumOrder::sequential) {
    sums.totals = [device, accumulator](std::span<double> totals) { round_values(totals, accumulator, device); };
  }
  if (device.order == SumOrder::sequential || (is_narrow && !device.order)) {
    sums.partials = [device, accumulator, phase](std::span<double> partials) {
      if (phase != 1) std::ranges::for_each(partials, [&](double& partial) { partial /= phase; });
      round_values(partials, accumulator, device);
      if (phase != 1) std::ranges::for_each(partials, [&](double& partial) { partial *= phase; });
    };
  }
  return sums;
}

}  // namespace whydiff
