// The only file that sees Eigen, which is slow to compile.

#include "exact/product.h"

#include <Eigen/Core>
#include <algorithm>

#include "core/cancel.h"
#include "core/error.h"
#include "exact/layout.h"
#include "exact/summation.h"

namespace whydiff::exact {
namespace {

/// Tiles do not depend on the number of threads, so neither does the order of any sum.
constexpr Index kTileRows = 256;
constexpr Index kTileColumns = 192;
constexpr Index kTileDepth = 256;
/// Roughly how many multiplications take as long as one element of an elementwise operator.
constexpr Index kProductsPerElement = 16;

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using View = Eigen::Map<const RowMajor, Eigen::Unaligned, Eigen::OuterStride<>>;

/// The matrix as it lies in memory, so its transpose if it is column-major. It is widened into `scratch` if need be.
View stored_view(const Matrix& matrix, RowMajor& scratch) {
  const Index lines = matrix.column_major ? matrix.columns : matrix.rows;
  const Index length = matrix.column_major ? matrix.rows : matrix.columns;
  if (matrix.dtype == DType::f64) {
    return {reinterpret_cast<const double*>(matrix.data), lines, length, Eigen::OuterStride<>(matrix.stride)};
  }
  scratch.resize(lines, length);
  const Index bytes = matrix.stride * static_cast<Index>(size_of(matrix.dtype));
  for (Index line = 0; line < lines; ++line) {
    convert_elements(matrix.dtype, matrix.data + line * bytes, DType::f64,
                     reinterpret_cast<std::byte*>(&scratch(line, 0)), length);
  }
  return {scratch.data(), lines, length, Eigen::OuterStride<>(length)};
}

void multiply_tile(const Matrix& a, const Matrix& b, double* product, Index stride) {
  Eigen::Map<RowMajor, Eigen::Unaligned, Eigen::OuterStride<>> sum(product, a.rows, b.columns,
                                                                   Eigen::OuterStride<>(stride));
  sum.setZero();
  RowMajor left_scratch;
  RowMajor right_scratch;
  const Index depth = piece_length(a.columns, kTileDepth);
  for (Index first = 0; first < a.columns; first += depth) {
    const Index count = std::min(depth, a.columns - first);
    const View left = stored_view(a.column_range(first, count), left_scratch);
    const View right = stored_view(b.row_range(first, count), right_scratch);
    if (a.column_major && b.column_major) {
      sum.noalias() += left.transpose() * right.transpose();
    } else if (a.column_major) {
      sum.noalias() += left.transpose() * right;
    } else if (b.column_major) {
      sum.noalias() += left * right.transpose();
    } else {
      sum.noalias() += left * right;
    }
  }
}

RowMajor widened(const Matrix& matrix) {
  RowMajor scratch;
  const View stored = stored_view(matrix, scratch);
  return matrix.column_major ? RowMajor(stored.transpose()) : RowMajor(stored);
}

std::span<double> row_of(RowMajor& matrix, Index row) {
  return {matrix.data() + row * matrix.cols(), static_cast<std::size_t>(matrix.cols())};
}

Matrix matrix_of(const RowMajor& matrix) {
  return {{matrix.data(), static_cast<std::size_t>(matrix.size())}, matrix.rows(), matrix.cols()};
}

/// Each row is one side of a dot product.
RowMajor as_operands(const Matrix& matrix, const Sums& sums) {
  RowMajor rows = widened(matrix);
  for (Index row = 0; sums.operands && row < rows.rows(); ++row) sums.operands(row_of(rows, row));
  return rows;
}

void multiply_tile_as(const Sums& sums, const Matrix& a, const Matrix& b, double* product, Index stride) {
  const RowMajor left = as_operands(a, sums);
  RowMajor right = as_operands(b.transposed(), sums).transpose();
  if (!sums.partials) multiply_tile(matrix_of(left), matrix_of(right), product, stride);
  for (Index row = 0; row < a.rows; ++row) {
    stop_if_cancelled();
    const std::span<double> results(product + row * stride, b.columns);
    if (sums.partials) std::ranges::fill(results, 0);
    RunningSums running(sums, results);
    for (Index k = 0; sums.partials && k < a.columns; ++k) running.add(row_of(right, k), left(row, k));
    running.finish();
  }
}

void saturate_tile(const RowMajor& a, const RowMajor& b, Index taps, double* gains, Index stride) {
  const Index channels = a.cols() / taps;
  const auto term_at = [=](Index place) { return place % channels * taps + place / channels; };
  for (Index row = 0; row < a.rows(); ++row) {
    stop_if_cancelled();
    Eigen::Map<Eigen::Array<double, 1, Eigen::Dynamic>> gain(gains + row * stride, b.cols());
    gain.setZero();
    for (Index place = 0; place + 1 < a.cols(); place += 2) {
      const Index first = term_at(place);
      const Index second = term_at(place + 1);
      const auto pair = a(row, first) * b.row(first).array() + a(row, second) * b.row(second).array();
      gain += pair.max(double{INT16_MIN}).min(double{INT16_MAX}) - pair;
    }
  }
}

void in_tiles(const Matrix& a, const Matrix& b, double* product, Index stride, const Multiplier& compute_tile) {
  const Index height = piece_length(a.rows, kTileRows);
  const Index width = piece_length(b.columns, kTileColumns);
  const Index across = ceil_div(b.columns, width);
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

Multiplier multiplier(const Sums& sums) {
  return [sums](const Matrix& a, const Matrix& b, double* product, Index stride) {
    multiply(a, b, product, stride, sums);
  };
}

Multiplier pair_saturation(double b_offset, Index taps) {
  const Multiplier tile = [=](const Matrix& a, const Matrix& b, double* gains, Index stride) {
    saturate_tile(widened(a), widened(b).array() + b_offset, taps, gains, stride);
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
  Tensor result(real ? DType::f64 : DType::i64, shape);
  if (result.size() == 0 || depth == 0) return result;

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
