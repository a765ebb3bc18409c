// A tensor is cut into tasks for the threads, a task into reads, and a read into blocks for the vector loops.
// The cuts are fixed and the sums are merged in order, so the number of threads cannot change a result.

#include "metrics/metrics.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "core/error.h"
#include "core/float8.h"
#include "core/parallel.h"
#include "metrics/kernels.h"
#include "metrics/parts.h"
#include "metrics/worst.h"

namespace whydiff {
namespace metrics {
namespace {

/// Both sides' blocks stay in the first-level cache while the loops go over them.
constexpr std::int64_t kBlock = 4096;
/// Both sides' reads stay in the second-level cache.
constexpr std::int64_t kRead = 16 * kBlock;
/// Worth starting a thread for.
constexpr std::int64_t kTask = 8 * kRead;
/// Bounds the memory for results that wait to be merged.
constexpr std::int64_t kTasksAtOnce = 4096;

/// One thread's room for one side.
struct Buffers {
  alignas(64) std::array<std::byte, kRead * sizeof(double)> read;
  alignas(64) std::array<std::uint16_t, kBlock> halves;
  alignas(64) std::array<float, kBlock> floats;
  alignas(64) std::array<double, kBlock> doubles;
  std::array<Wide, kBlock> wide;
};

/// Up to kBlock elements of one side, as stored.
struct Block {
  DType dtype;
  const std::byte* data;
  std::int64_t count;
  Buffers& buffers;

  /// The last vector is filled with NaN, which equals itself here and enters no sum.
  std::int64_t padded_count() const { return (count + kVectorMultiple - 1) / kVectorMultiple * kVectorMultiple; }
};

struct Tally {
  Sums sums;
  WorstPlaces worst;
};

bool fits_float(DType type) { return type == DType::f32 || type == DType::f16 || type == DType::bf16 || is_f8(type); }

/// The block in place if it is whole vectors, else a padded copy.
template <typename T>
const T* whole_vectors(const Block& block, std::array<T, kBlock>& room, T nan) {
  if (block.count == block.padded_count()) return reinterpret_cast<const T*>(block.data);
  std::memcpy(room.data(), block.data, block.count * sizeof(T));
  std::fill(room.begin() + block.count, room.begin() + block.padded_count(), nan);
  return room.data();
}

const float* as_floats(const Block& block, const Kernels& simd) {
  Buffers& room = block.buffers;
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  if (block.dtype == DType::f32) return whole_vectors(block, room.floats, kNan);
  if (is_f8(block.dtype)) {
    const std::array<float, 256>& values = f8_values(block.dtype);
    for (std::int64_t i = 0; i < block.count; ++i) room.floats[i] = values[std::to_integer<int>(block.data[i])];
    std::fill(room.floats.begin() + block.count, room.floats.begin() + block.padded_count(), kNan);
    return room.floats.data();
  }
  constexpr std::uint16_t kNanInBothTypes = 0x7fff;
  const auto widen = block.dtype == DType::f16 ? simd.widen_f16 : simd.widen_bf16;
  widen(whole_vectors(block, room.halves, kNanInBothTypes), block.padded_count(), room.floats.data());
  return room.floats.data();
}

const double* as_doubles(const Block& block, const Kernels& simd) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  auto& room = block.buffers.doubles;
  if (block.dtype == DType::f64) return whole_vectors(block, room, kNan);
  if (fits_float(block.dtype)) {
    simd.widen_f32(as_floats(block, simd), block.padded_count(), room.data());
  } else {
    convert_elements(block.dtype, block.data, DType::f64, reinterpret_cast<std::byte*>(room.data()), block.count);
    std::fill(room.begin() + block.count, room.begin() + block.padded_count(), kNan);
  }
  return room.data();
}

const Wide* as_wide(const Block& block, const Kernels& simd) {
  Wide* room = block.buffers.wide.data();
  if (block.dtype == DType::i64) {
    std::copy_n(reinterpret_cast<const std::int64_t*>(block.data), block.count, room);
  } else if (block.dtype == DType::u64) {
    std::copy_n(reinterpret_cast<const std::uint64_t*>(block.data), block.count, room);
  } else {
    std::copy_n(as_doubles(block, simd), block.count, room);
  }
  return room;
}

/// False, with nothing added, if the values are beyond the vector loops.
template <typename T>
bool add_vectors(const BlockKernels<T>& simd, const Block& reference, const T* expected, const Block& target,
                 const T* got, std::int64_t position, Tally& tally) {
  const std::int64_t count = reference.padded_count();
  Sums sums;
  if (!simd.sum_block(expected, reference.dtype, got, target.dtype, count, sums)) return false;
  sums.reference.nan_count -= count - reference.count;
  sums.target.nan_count -= count - reference.count;
  tally.sums.merge(sums);

  const Wide worst = sums.pair.non_finite_mismatches > 0 ? HUGE_VAL : sums.pair.max_error;
  for (std::int64_t i = 0; worst > tally.worst.threshold(); ++i) {
    const Wide threshold = std::min<Wide>(tally.worst.threshold(), std::numeric_limits<double>::max());
    i = simd.find_error(expected, got, i, count, static_cast<double>(threshold));
    if (i >= count) break;
    tally.worst.offer(position + i, expected[i], got[i]);
  }
  return true;
}

void add_block(const Kernels& simd, const Block& reference, const Block& target, std::int64_t position, Tally& tally) {
  const bool added = fits_float(reference.dtype) && fits_float(target.dtype)
                         ? add_vectors(simd.floats, reference, as_floats(reference, simd), target,
                                       as_floats(target, simd), position, tally)
                         : add_vectors(simd.doubles, reference, as_doubles(reference, simd), target,
                                       as_doubles(target, simd), position, tally);
  if (added) return;
  const Wide* expected = as_wide(reference, simd);
  const Wide* got = as_wide(target, simd);
  tally.sums.merge(sum_wide(expected, got, reference.count));
  for (std::int64_t i = 0; i < reference.count; ++i) tally.worst.offer(position + i, expected[i], got[i]);
}

Tally tally_range(const TensorReader& reference, const TensorReader& target, std::int64_t begin, std::int64_t end) {
  thread_local const auto buffers = std::make_unique_for_overwrite<Buffers[]>(2);
  const Kernels& simd = kernels();
  const std::size_t reference_width = size_of(reference.dtype());
  const std::size_t target_width = size_of(target.dtype());
  Tally tally;
  for (std::int64_t first = begin; first < end; first += kRead) {
    const std::int64_t length = std::min(kRead, end - first);
    const std::byte* expected = reference.read(first, length, buffers[0].read.data());
    const std::byte* got = target.read(first, length, buffers[1].read.data());
    for (std::int64_t at = 0; at < length; at += kBlock) {
      const std::int64_t count = std::min(kBlock, length - at);
      add_block(simd, {reference.dtype(), expected + at * reference_width, count, buffers[0]},
                {target.dtype(), got + at * target_width, count, buffers[1]}, first + at, tally);
    }
  }
  return tally;
}

Tally tally_all(const TensorReader& reference, const TensorReader& target, std::int64_t count) {
  Tally total;
  for (std::int64_t first = 0; first < count; first += kTasksAtOnce * kTask) {
    std::vector<Tally> tallies(std::min(kTasksAtOnce, (count - first + kTask - 1) / kTask));
    parallel_for(std::ssize(tallies), [&](std::int64_t task) {
      const std::int64_t begin = first + task * kTask;
      tallies[task] = tally_range(reference, target, begin, std::min(begin + kTask, count));
    });
    for (const Tally& tally : tallies) {
      total.sums.merge(tally.sums);
      total.worst.merge(tally.worst);
    }
  }
  return total;
}

}  // namespace
}  // namespace metrics

Metrics measure(const TensorReader& reference, const TensorReader& target) {
  const std::int64_t count = element_count(reference.shape());
  if (element_count(target.shape()) != count) {
    throw Error("cannot compare the shapes {} and {}, which differ in size", shape_text(reference.shape()),
                shape_text(target.shape()));
  }
  const metrics::Tally tally = metrics::tally_all(reference, target, count);
  Metrics result = metrics::metrics_from(tally.sums, reference.dtype(), target.dtype());
  result.worst = tally.worst.differences(reference.shape());
  result.parts = metrics::find_parts(reference, target, result, tally.sums.pair);
  return result;
}

Metrics measure(const Tensor& reference, const Tensor& target) {
  return measure(*reader_of(reference), *reader_of(target));
}

}  // namespace whydiff
