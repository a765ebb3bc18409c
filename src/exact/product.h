#pragma once

#include "exact/array.h"

namespace whydiff::exact {

/// A view of a matrix inside a tensor of any type.
struct Matrix {
  /// `rows` by `columns` elements in row-major order, from element `first` of the tensor.
  Matrix(const Tensor& tensor, Index first, Index rows, Index columns)
      : data(tensor.data() + first * size_of(tensor.dtype())),
        dtype(tensor.dtype()),
        rows(rows),
        columns(columns),
        stride(columns) {}
  Matrix(std::span<const double> values, Index rows, Index columns)
      : data(std::as_bytes(values).data()), dtype(DType::f64), rows(rows), columns(columns), stride(columns) {}

  Matrix transposed() const;
  Matrix row_range(Index first, Index count) const;
  Matrix column_range(Index first, Index count) const { return transposed().row_range(first, count).transposed(); }

  const std::byte* data;
  DType dtype;
  Index rows;
  Index columns;
  /// Elements from one row to the next, or from one column to the next if it is column-major.
  Index stride;
  bool column_major = false;
};

/// Writes a · b in f64, with `stride` elements from one row to the next. The operands are widened a panel at a time.
void multiply(const Matrix& a, const Matrix& b, double* product, Index stride, const Sums& sums);

/// Writes one column of packed weights.
using ColumnReader = std::function<void(Index column, std::span<double> weights)>;
/// The same for a `b` that is unpacked a panel at a time. The product's rows lie one after another.
void multiply(const Matrix& a, Index columns, const ColumnReader& read, double* product, const Sums& sums);

/// `multiply`, or another function of each row of a and column of b.
using Multiplier = std::function<void(const Matrix& a, const Matrix& b, double* product, Index stride)>;
Multiplier multiplier(const Sums& sums);

/// What a product of 8-bit integers gains when adjacent pairs of its terms saturate at 16 bits. `b_offset` is added to
/// b first. The terms come as [channels, `taps`], and are paired with the channels innermost.
Multiplier pair_saturation(double b_offset = 0, Index taps = 1);

/// NumPy's matmul, for operands of any type: in f64, or else in wrapping 64-bit integers.
Tensor matrix_product(const Tensor& a, const Tensor& b, DType result_type, const Multiplier& multiply_reals);

/// The length of the fewest pieces, all about equal and at most `limit` long, that cover `extent`.
inline Index piece_length(Index extent, Index limit) {
  return extent == 0 ? 1 : ceil_div(extent, ceil_div(extent, limit));
}

}  // namespace whydiff::exact
