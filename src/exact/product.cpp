#include "exact/product.h"

#include <algorithm>

#include "core/cancel.h"
#include "core/error.h"
#include "core/parallel.h"
#include "exact/layout.h"
#include "exact/summation.h"
#include "exact/tiles.h"

namespace whydiff::exact {
namespace {

/// Each tile packs its part of b anew, which pays from about this many rows.
constexpr Index kLeastTileRows = 64;
constexpr Index kMostTileRows = 768;
/// So many columns of a large layer's weights fit in a core's cache as f64.
constexpr Index kPanelColumns = 64;
/// Roughly how many multiplications take as long as one element of an elementwise operator.
constexpr Index kProductsPerElement = 32;

/// Row-major, whichever way the matrix lies.
Reals widened(const Matrix& matrix) {
  const Matrix stored = matrix.column_major ? matrix.transposed() : matrix;
  Reals lines = Reals::uninitialized({stored.rows, stored.columns});
  for (Index line = 0; line < stored.rows; ++line) {
    convert_elements(stored.dtype, stored.row_range(line, 1).data, DType::f64,
                     reinterpret_cast<std::byte*>(lines.row(line, stored.columns).data()), stored.columns);
  }
  return matrix.column_major ? Reals(permuted(lines.tensor(), {1, 0})) : lines;
}

/// Each row is one side of a dot product.
Reals as_operands(const Matrix& matrix, const Sums& sums) {
  Reals rows = widened(matrix);
  for (Index row = 0; sums.operands && row < matrix.rows; ++row) sums.operands(rows.row(row, matrix.columns));
  return rows;
}

void multiply_tile_as(const Sums& sums, const Matrix& a, const Matrix& b, double* product, Index stride) {
  const Reals left = as_operands(a, sums);
  const Reals right = sums.operands ? Reals(permuted(as_operands(b.transposed(), sums).tensor(), {1, 0})) : widened(b);
  if (!sums.partials)
    multiply_tile({left.tensor(), 0, a.rows, a.columns}, {right.tensor(), 0, b.rows, b.columns}, product, stride);
  for (Index row = 0; row < a.rows; ++row) {
    stop_if_cancelled();
    const std::span<double> results(product + row * stride, b.columns);
    if (sums.partials) std::ranges::fill(results, 0);
    RunningSums running(sums, results);
    for (Index k = 0; sums.partials && k < a.columns; ++k)
      running.add(right.row(k, b.columns), left[row * a.columns + k]);
    running.finish();
  }
}

void saturate_tile(const Reals& a, const Reals& b, Index taps, double* gains, Index stride) {
  const Index depth = b.shape()[0];
  const Index columns = b.shape()[1];
  const auto term_at = [=, channels = depth / taps](Index place) { return place % channels * taps + place / channels; };
  for (Index row = 0; row < a.shape()[0]; ++row) {
    stop_if_cancelled();
    double* gain = gains + row * stride;
    std::fill_n(gain, columns, 0);
    for (Index place = 0; place + 1 < depth; place += 2) {
      const Index first = term_at(place);
      const Index second = term_at(place + 1);
      const double first_factor = a[row * depth + first];
      const double second_factor = a[row * depth + second];
      for (Index i = 0; i < columns; ++i) {
        const double pair = first_factor * b[first * columns + i] + second_factor * b[second * columns + i];
        gain[i] += std::min(std::max(pair, double{INT16_MIN}), double{INT16_MAX}) - pair;
      }
    }
  }
}

/// The height of tiles that are this many across, so that every thread has a few.
Index tile_height(Index rows, Index across) {
  constexpr Index kRowMultiple = 8;
  const Index down = std::min(ceil_div(Index{4} * thread_count(), across), std::max<Index>(rows / kLeastTileRows, 1));
  return ceil_div(piece_length(rows, std::clamp<Index>(ceil_div(rows, down), 1, kMostTileRows)), kRowMultiple) *
         kRowMultiple;
}

void in_tiles(const Matrix& a, const Matrix& b, double* product, Index stride, const Multiplier& compute_tile) {
  if (a.rows == 0 || b.columns == 0) return;
  const Index width = ceil_div(piece_length(b.columns, kMostTileColumns), kColumnMultiple) * kColumnMultiple;
  const Index across = ceil_div(b.columns, width);
  const Index height = tile_height(a.rows, across);
  in_ranges(ceil_div(a.rows, height) * across, height * width * a.columns / kProductsPerElement,
            [&](Index first, Index last) {
              for (Index tile = first; tile < last; ++tile) {
                const Index row = tile / across * height;
                const Index column = tile % across * width;
                compute_tile(a.row_range(row, std::min(height, a.rows - row)),
                             b.column_range(column, std::min(width, b.columns - column)),
                             product + row * stride + column, stride);
              }
            });
}

void multiply_integers(const Index* a, const Index* b, Index* product, Index rows, Index depth, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    stop_if_cancelled();
    for (Index column = 0; column < columns; ++column) {
      Index sum = 0;
      for (Index k = 0; k < depth; ++k)
        sum = wrapping_add(sum, wrapping_multiply(a[row * depth + k], b[k * columns + column]));
      product[row * columns + column] = sum;
    }
  }
}

/// For each matrix of a broadcast batch, the number of the operand's matrix.
Integers matrix_numbers(const Shape& own_batch, const Shape& batch) {
  return Integers(
      broadcast_to(Tensor::from_integers(DType::i64, own_batch, first_numbers(element_count(own_batch))), batch));
}

}  // namespace

Matrix Matrix::transposed() const {
  Matrix result = *this;
  std::swap(result.rows, result.columns);
  result.column_major = !column_major;
  return result;
}

Matrix Matrix::row_range(Index first, Index count) const {
  Matrix result = *this;
  result.data += first * (column_major ? 1 : stride) * size_of(dtype);
  result.rows = count;
  return result;
}

void multiply(const Matrix& a, const Matrix& b, double* product, Index stride, const Sums& sums) {
  in_tiles(a, b, product, stride,
           is_exact(sums) || a.columns == 0 ? Multiplier(multiply_tile)
                                            : std::bind_front(multiply_tile_as, std::cref(sums)));
}

void multiply(const Matrix& a, Index columns, const ColumnReader& read, double* product, const Sums& sums) {
  const Index depth = a.columns;
  in_ranges(ceil_div(columns, kPanelColumns), kPanelColumns * depth, [&](Index first, Index last) {
    Reals panel = Reals::uninitialized({std::min(kPanelColumns, columns), depth});
    for (Index column = first * kPanelColumns; column < std::min(last * kPanelColumns, columns);
         column += kPanelColumns) {
      const Index count = std::min(kPanelColumns, columns - column);
      for (Index i = 0; i < count; ++i) read(column + i, panel.row(i, depth));
      multiply(a, Matrix(panel.tensor(), 0, count, depth).transposed(), product + column, columns, sums);
    }
  });
}

Multiplier multiplier(const Sums& sums) {
  return [sums](const Matrix& a, const Matrix& b, double* product, Index stride) {
    multiply(a, b, product, stride, sums);
  };
}

Multiplier pair_saturation(double b_offset, Index taps) {
  const Multiplier tile = [=](const Matrix& a, const Matrix& b, double* gains, Index stride) {
    Reals moved = widened(b);
    for (double& level : moved) level += b_offset;
    saturate_tile(widened(a), moved, taps, gains, stride);
  };
  return [tile](const Matrix& a, const Matrix& b, double* gains, Index stride) { in_tiles(a, b, gains, stride, tile); };
}

Tensor matrix_product(const Tensor& a, const Tensor& b, DType result_type, const Multiplier& multiply_reals) {
  const bool left_vector = a.shape().size() == 1;
  const bool right_vector = b.shape().size() == 1;
  const Shape left = left_vector ? Shape{1, a.size()} : a.shape();
  const Shape right = right_vector ? Shape{b.size(), 1} : b.shape();
  if (left.empty() || right.empty() || left.back() != right[right.size() - 2]) {
    throw Error("cannot multiply {} by {}", shape_text(a.shape()), shape_text(b.shape()));
  }
  Shape left_batch = part_of(left, 0, std::ssize(left) - 2);
  const Shape right_batch = part_of(right, 0, std::ssize(right) - 2);
  Index rows = left[left.size() - 2];
  const Index depth = left.back();
  const Index columns = right.back();

  Shape shape = broadcast_shape(left_batch, right_batch);
  if (!left_vector) shape.push_back(rows);
  if (!right_vector) shape.push_back(columns);
  const bool real = is_float(result_type);
  const DType wide = real ? DType::f64 : DType::i64;
  if (element_count(shape) == 0 || depth == 0) return {wide, shape};
  Tensor result = Tensor::uninitialized(wide, shape);

  // A batch that shares one weight is one tall matrix, so the weight is widened once.
  if (right_batch.empty()) rows *= element_count(std::exchange(left_batch, {}));
  const Shape batch = broadcast_shape(left_batch, right_batch);
  const Integers left_numbers = matrix_numbers(left_batch, batch);
  const Integers right_numbers = matrix_numbers(right_batch, batch);
  const Tensor x = real ? a : converted(a, DType::i64);
  const Tensor y = real ? b : converted(b, DType::i64);
  in_ranges(left_numbers.size(), rows * columns * std::max<Index>(depth / kProductsPerElement, 1),
            [&](Index first, Index last) {
              for (Index i = first; i < last; ++i) {
                const Index from_x = left_numbers[i] * rows * depth;
                const Index from_y = right_numbers[i] * depth * columns;
                const Index to = i * rows * columns;
                if (real) {
                  multiply_reals({x, from_x, rows, depth}, {y, from_y, depth, columns}, &result.writable<double>()[to],
                                 columns);
                } else {
                  multiply_integers(&x.values<Index>()[from_x], &y.values<Index>()[from_y],
                                    &result.writable<Index>()[to], rows, depth, columns);
                }
              }
            });
  return result;
}

}  // namespace whydiff::exact
