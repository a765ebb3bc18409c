// Highway compiles this file once for each instruction set.

#include "exact/tiles.h"

#include <algorithm>
#include <memory>

#include "platform/machine/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "exact/tiles.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whydiff::exact::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
constexpr Index kLanes = hn::MaxLanes(Doubles());
/// The sums of a patch take three quarters of the registers.
constexpr int kPatchVectors = 3;
constexpr int kPatchRows = HWY_ARCH_X86 && kLanes < 8 ? 4 : 8;
constexpr Index kPanelColumns = kPatchVectors * kLanes;
/// So much of a patch's rows of a stays in the first-level cache.
constexpr Index kDepth = 256;

struct Room {
  /// Part of b, as panels of kPanelColumns that each lie row after row.
  alignas(64) double panels[kDepth * kMostTileColumns];
  alignas(64) double rows[kPatchRows * kDepth];
  alignas(64) double line[std::max(kDepth, kMostTileColumns)];
  alignas(64) double edge[kPatchRows * kPanelColumns];
};

/// A row of the matrix as it lies in memory, so a column if it is column-major.
const std::byte* line_of(const Matrix& matrix, Index line, Index width) {
  return matrix.data + line * matrix.stride * width;
}

HWY_INLINE hn::Vec<Doubles> load_widened(const double* values) { return hn::LoadU(Doubles(), values); }
HWY_INLINE hn::Vec<Doubles> load_widened(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE hn::Vec<Doubles> load_widened(const hwy::float16_t* values) {
  const hn::Rebind<float, Doubles> floats;
  return hn::PromoteTo(Doubles(), hn::PromoteTo(floats, hn::LoadU(hn::Rebind<hwy::float16_t, Doubles>(), values)));
}
#endif

/// Gives how many it did, which are whole vectors.
template <typename T>
Index widen_vectors(const std::byte* source, double* wide, Index count) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(load_widened(reinterpret_cast<const T*>(source) + i), Doubles(), wide + i);
  return i;
}

void widen(DType type, const std::byte* source, double* wide, Index count) {
  Index done = 0;
  if (type == DType::f64) done = widen_vectors<double>(source, wide, count);
  if (type == DType::f32) done = widen_vectors<float>(source, wide, count);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Elsewhere Highway does not keep Inf and NaN.
  if (type == DType::f16) done = widen_vectors<hwy::float16_t>(source, wide, count);
#endif
  if (done == count) return;
  convert_elements(type, source + done * size_of(type), DType::f64, reinterpret_cast<std::byte*>(wide + done),
                   count - done);
}

template <typename T>
HWY_INLINE void pack_row(const T* row, Index columns, Index depth, double* panels) {
  Index column = 0;
  for (; column + kPanelColumns <= columns; column += kPanelColumns) {
    for (Index i = 0; i < kPanelColumns; i += kLanes)
      hn::Store(load_widened(row + column + i), Doubles(), panels + column * depth + i);
  }
  for (Index i = 0; column < columns && i < kPanelColumns; ++i)
    panels[column * depth + i] = column + i < columns ? row[column + i] : 0;
}

void pack_rows(const Matrix& b, Room& room) {
  constexpr Index kRowsAhead = 6;
  const auto width = static_cast<Index>(size_of(b.dtype));
  for (Index k = 0; k < b.rows; ++k) {
    // Each row of a weight is on another page, where the processor does not look ahead by itself.
    for (Index byte = 0; k + kRowsAhead < b.rows && byte < b.columns * width; byte += 64)
      prefetch(line_of(b, k + kRowsAhead, width) + byte);
    const std::byte* row = line_of(b, k, width);
    double* panels = room.panels + k * kPanelColumns;
    if (b.dtype == DType::f32) {
      pack_row(reinterpret_cast<const float*>(row), b.columns, b.rows, panels);
      continue;
    }
    if (b.dtype != DType::f64) widen(b.dtype, row, room.line, b.columns);
    pack_row(b.dtype == DType::f64 ? reinterpret_cast<const double*>(row) : room.line, b.columns, b.rows, panels);
  }
}

void pack_columns(const Matrix& b, Room& room) {
  const auto width = static_cast<Index>(size_of(b.dtype));
  for (Index column = 0; column < ceil_div(b.columns, kLanes) * kLanes; ++column) {
    if (column < b.columns) widen(b.dtype, line_of(b, column, width), room.line, b.rows);
    if (column == b.columns) std::fill_n(room.line, b.rows, 0);
    double* place = room.panels + column / kPanelColumns * kPanelColumns * b.rows + column % kPanelColumns;
    for (Index k = 0; k < b.rows; ++k) place[k * kPanelColumns] = room.line[k];
  }
}

/// Copies the rows to `room.rows`, kDepth apart.
void widen_rows(const Matrix& a, Room& room) {
  const auto width = static_cast<Index>(size_of(a.dtype));
  for (Index row = 0; !a.column_major && row < a.rows; ++row)
    widen(a.dtype, line_of(a, row, width), room.rows + row * kDepth, a.columns);
  for (Index k = 0; a.column_major && k < a.columns; ++k) {
    widen(a.dtype, line_of(a, k, width), room.line, a.rows);
    for (Index row = 0; row < a.rows; ++row) room.rows[row * kDepth + k] = room.line[row];
  }
}

struct Patch {
  const double* rows;
  const double* panel;
  Index depth;
  double* sums;
  Index stride;
  bool is_first;
};

template <int kRows, int kVectors>
HWY_NOINLINE void add_patch(const Patch& patch) {
  const Doubles d;
  hn::Vec<Doubles> sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    const double* place = patch.sums + i / kVectors * patch.stride + i % kVectors * kLanes;
    sums[i / kVectors][i % kVectors] = patch.is_first ? hn::Zero(d) : hn::LoadU(d, place);
    // For the next patch to the right.
    prefetch<true>(place + kPanelColumns);
  }
  const double* panel = patch.panel;
  for (const double *rows = patch.rows, *end = rows + patch.depth; rows != end; ++rows, panel += kPanelColumns) {
    hn::Vec<Doubles> right[kVectors];
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(d, panel + v * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto left = hn::Set(d, rows[row * kDepth]);
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(left, right[v], sums[row][v]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i)
    hn::StoreU(sums[i / kVectors][i % kVectors], d, patch.sums + i / kVectors * patch.stride + i % kVectors * kLanes);
}

template <int kRows>
void add_rows(Patch patch, Index columns, Room& room) {
  for (; columns >= kPanelColumns; columns -= kPanelColumns) {
    add_patch<kRows, kPatchVectors>(patch);
    patch.panel += kPanelColumns * patch.depth;
    patch.sums += kPanelColumns;
  }
  if (columns == 0) return;
  // The last vector may reach past the product.
  const Patch edge{patch.rows, patch.panel, patch.depth, room.edge, kPanelColumns, patch.is_first};
  for (int row = 0; !patch.is_first && row < kRows; ++row)
    std::copy_n(patch.sums + row * patch.stride, columns, room.edge + row * kPanelColumns);
  (columns > 2 * kLanes ? add_patch<kRows, 3> : columns > kLanes ? add_patch<kRows, 2> : add_patch<kRows, 1>)(edge);
  for (int row = 0; row < kRows; ++row)
    std::copy_n(room.edge + row * kPanelColumns, columns, patch.sums + row * patch.stride);
}

void prefetch_rows(const Matrix& a) {
  const auto width = static_cast<Index>(size_of(a.dtype));
  for (Index row = 0; !a.column_major && row < a.rows; ++row) {
    for (Index byte = 0; byte < a.columns * width; byte += 64) prefetch<false, 2>(line_of(a, row, width) + byte);
  }
}

void tile(const Matrix& a, const Matrix& b, double* product, Index stride) {
  thread_local const auto room = std::make_unique<Room>();
  const Index depth = piece_length(a.columns, kDepth);
  for (Index first = 0; first < a.columns; first += depth) {
    const Index count = std::min(depth, a.columns - first);
    (b.column_major ? pack_columns : pack_rows)(b.row_range(first, count), *room);
    const Matrix left = a.column_range(first, count);
    for (Index row = 0, height = 0; row < a.rows; row += height) {
      const Index rest = a.rows - row;
      height = rest >= kPatchRows ? kPatchRows : rest >= kPatchRows / 2 ? kPatchRows / 2 : 1;
      widen_rows(left.row_range(row, height), *room);
      prefetch_rows(left.row_range(row + height, std::min<Index>(rest - height, kPatchRows)));
      const Patch patch{room->rows, room->panels, count, product + row * stride, stride, first == 0};
      (height == 1           ? add_rows<1>
       : height < kPatchRows ? add_rows<kPatchRows / 2>
                             : add_rows<kPatchRows>)(patch, b.columns, *room);
    }
  }
}

}  // namespace
}  // namespace whydiff::exact::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whydiff::exact {

HWY_EXPORT(tile);

void multiply_tile(const Matrix& a, const Matrix& b, double* product, Index stride) {
  for (Index row = 0; a.columns == 0 && row < a.rows; ++row) std::fill_n(product + row * stride, b.columns, 0);
  // Packing turns a column-major b round, which costs more than turning a short a and its product.
  if (!b.column_major || a.columns == 0 || 2 * a.rows > std::min(a.columns, b.columns))
    return HWY_DYNAMIC_DISPATCH(tile)(a, b, product, stride);
  Reals turned = Reals::uninitialized({b.columns, a.rows});
  HWY_DYNAMIC_DISPATCH(tile)(b.transposed(), a.transposed(), turned.begin(), a.rows);
  for (Index row = 0; row < a.rows; ++row) {
    for (Index column = 0; column < b.columns; ++column) product[row * stride + column] = turned[column * a.rows + row];
  }
}

}  // namespace whydiff::exact
#endif
