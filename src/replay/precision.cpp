#include "replay/precision.h"

#include <algorithm>
#include <cmath>

namespace whydiff {

DType coarser(DType a, DType b) { return format_of(a).unit_roundoff >= format_of(b).unit_roundoff ? a : b; }

double round_to_digits(DType type, double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(round_to(type, fraction), exponent);
}

std::optional<DType> apparent_precision(const SideStatistics& tensor, const SideStatistics& other) {
  if (!is_float(tensor.dtype)) return std::nullopt;
  if (!tensor.fits_f16 && !tensor.fits_bf16) return tensor.dtype;
  const bool varied = tensor.min < tensor.max;
  // Most bf16 values also fit f16, while f16 values fit bf16 only by chance.
  if (tensor.fits_bf16 && !other.fits_bf16 && varied) return DType::bf16;
  if (size_of(tensor.dtype) == 2) return tensor.dtype;
  if (!tensor.fits_bf16 && !other.fits_f16) return DType::f16;
  return std::nullopt;
}

std::optional<DType> prevailing_precision(const std::vector<std::optional<DType>>& apparent) {
  const auto votes = [&](DType type) { return std::ranges::count(apparent, std::optional(type)); };
  const auto narrow = votes(DType::f16) + votes(DType::bf16);
  const auto wide = votes(DType::f32) + votes(DType::f64);
  if (narrow + wide == 0) return std::nullopt;
  if (narrow >= wide) return votes(DType::bf16) > votes(DType::f16) ? DType::bf16 : DType::f16;
  return votes(DType::f32) > 0 ? DType::f32 : DType::f64;
}

}  // namespace whydiff
