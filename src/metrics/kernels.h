#pragma once

#include <cstdint>

#include "metrics/sums.h"

namespace whydiff::metrics {

/// Every `count` below is a multiple of this, the most floats in any processor's vector.
constexpr std::int64_t kVectorMultiple = 64;

/// The vector loops over one block of floats or doubles. They compute in double.
template <typename T>
struct BlockKernels {
  /// The types are those that the values were widened from. False if they need sum_wide.
  bool (*sum_block)(const T* reference, DType reference_type, const T* target, DType target_type, std::int64_t count,
                    Sums& block);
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
