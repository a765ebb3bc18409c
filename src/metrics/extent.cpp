// Highway compiles this file once for each instruction set.

#include "metrics/extent.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metrics/extent.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Its `rms` is the sum of the squares.
Extent extent_of_range(const Tensor& tensor, std::int64_t first, std::int64_t last) {
  constexpr std::int64_t kBlock = 1024;
  const hn::CappedTag<double, 8> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  auto peak = hn::Zero(d);
  auto least = hn::Set(d, HUGE_VAL);
  auto squares = hn::Zero(d);
  std::int64_t finite_count = 0;
  std::array<double, kBlock> room;
  for (; first < last; first += kBlock) {
    const std::int64_t count = std::min(kBlock, last - first);
    const std::byte* stored = tensor.data() + first * size_of(tensor.dtype());
    const auto* values = reinterpret_cast<const double*>(stored);
    if (tensor.dtype() != DType::f64 || count < kBlock) {
      convert_elements(tensor.dtype(), stored, DType::f64, reinterpret_cast<std::byte*>(room.data()), count);
      std::fill(room.begin() + count, room.begin() + (count + lanes - 1) / lanes * lanes, NAN);
      values = room.data();
    }
    for (std::int64_t i = 0; i < count; i += lanes) {
      const auto is_finite = hn::IsFinite(hn::LoadU(d, values + i));
      const auto size = hn::IfThenElseZero(is_finite, hn::Abs(hn::LoadU(d, values + i)));
      finite_count += hn::CountTrue(d, is_finite);
      peak = hn::Max(peak, size);
      least = hn::Min(least, hn::IfThenElse(hn::Eq(size, hn::Zero(d)), hn::Set(d, HUGE_VAL), size));
      squares = hn::MulAdd(size, size, squares);
    }
  }
  return {hn::GetLane(hn::MaxOfLanes(d, peak)), hn::GetLane(hn::MinOfLanes(d, least)),
          hn::GetLane(hn::SumOfLanes(d, squares)), finite_count};
}

}  // namespace
}  // namespace whydiff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff {

HWY_EXPORT(extent_of_range);

Extent extent_of(const Tensor& tensor) {
  constexpr std::int64_t kTask = 1 << 16;
  std::vector<Extent> parts((tensor.size() + kTask - 1) / kTask);
  parallel_for(std::ssize(parts), [&](std::int64_t i) {
    parts[i] = HWY_DYNAMIC_DISPATCH(extent_of_range)(tensor, i * kTask, std::min(tensor.size(), (i + 1) * kTask));
  });
  Extent whole;
  for (const Extent& part : parts) {
    whole = {std::max(whole.peak, part.peak), std::min(whole.least, part.least), whole.rms + part.rms,
             whole.finite_count + part.finite_count};
  }
  whole.rms = std::sqrt(whole.rms / static_cast<double>(std::max<std::int64_t>(tensor.size(), 1)));
  return whole;
}

}  // namespace whydiff
#endif
