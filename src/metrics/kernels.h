#pragma once

#include <cstdint>
#include <optional>

#include "metrics/sums.h"

namespace whydiff::metrics {

/// Every `count` below is a multiple of this, the most floats in any processor's vector.
constexpr std::int64_t kVectorMultiple = 64;

/// The vector loops over one block of floats or doubles. They compute in double.
template <typename T>
struct BlockKernels {
  /// `stored` is the type that the values were widened from. Nothing if they need sum_wide.
  std::optional<SideSums> (*sum_side)(const T* values, std::int64_t count, DType stored);
  PairSums (*sum_pair)(const T* reference, const T* target, std::int64_t count, bool all_finite);
  /// The first place from `first` on whose error exceeds `threshold` or is a non-finite mismatch, else `count`.
  /// `first` may be any position.
  std::int64_t (*find_error)(const T* reference, const T* target, std::int64_t first, std::int64_t count,
                             double threshold);
};

struct Kernels {
  void (*widen_f16)(const std::uint16_t* bits, std::int64_t count, float* values);
  void (*widen_bf16)(const std::uint16_t* bits, std::int64_t count, float* values);
  void (*widen_f32)(const float* narrow, std::int64_t count, double* values);
  BlockKernels<float> floats;
  BlockKernels<double> doubles;
};

/// Those of the best instruction set that this processor has.
const Kernels& kernels();

}  // namespace whydiff::metrics
