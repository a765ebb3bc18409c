#include <algorithm>
#include <cmath>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/open_numbers.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/saturated_pairs.h"

namespace whydiff::exact {
namespace {

Outputs matmul(const Call& call) {
  require_alike(call.input(0), call.input(1));
  const Tensor product = matrix_product(call.tensor(0), call.tensor(1), call.type(0), multiplier(call.sums()));
  if (!is_float(call.type(0))) return Integers(product).as(call.type(0));
  Reals y(product);
  if (const auto factors = saturating_factors(call, call.rank(1) - 1)) {
    factors->add(
        Reals(matrix_product(factors->activations.tensor(), factors->weights.tensor(), DType::f64, pair_saturation())),
        1, y);
  }
  return y.as(call.type(0));
}

Matrix gemm_operand(const Call& call, Index position, const Tensor& values) {
  const Shape& shape = call.shape_of_rank(position, 2);
  const Matrix matrix(values, 0, shape[0], shape[1]);
  return call.flag(position == 0 ? "transA" : "transB") ? matrix.transposed() : matrix;
}

/// It wraps as MatMul does, unless alpha or beta makes fractions.
Value integer_gemm(const Call& call) {
  require_alike(call.input(0), call.input(1));
  const auto operand = [&](Index position, const char* flag) {
    call.shape_of_rank(position, 2);
    return call.flag(flag) ? permuted(call.tensor(position), {1, 0}) : call.tensor(position);
  };
  Integers y =
      Integers::copy_of(matrix_product(operand(0, "transA"), operand(1, "transB"), call.type(0), multiplier({})));
  const Integers c =
      call.has(2) ? Integers(broadcast_to(call.integers(2).tensor(), y.shape())) : Integers::zeros(y.shape());
  const double alpha = call.float_attribute("alpha", 1);
  const double beta = call.float_attribute("beta", 1);
  if (alpha == std::trunc(alpha) && beta == std::trunc(beta) && fits(alpha, DType::i64) && fits(beta, DType::i64)) {
    for (Index i = 0; i < y.size(); ++i) {
      y[i] = wrapping_add(wrapping_multiply(static_cast<Index>(alpha), y[i]),
                          wrapping_multiply(static_cast<Index>(beta), c[i]));
    }
    return y.as(call.type(0));
  }
  Reals scaled(y.tensor());
  for (Index i = 0; i < y.size(); ++i) scaled[i] = alpha * scaled[i] + beta * static_cast<double>(c[i]);
  return in_input_type(call, scaled);
}

Outputs gemm(const Call& call) {
  if (!is_float(call.type(0))) return integer_gemm(call);
  const Matrix a = gemm_operand(call, 0, call.float_input(0).tensor);
  const Matrix b = gemm_operand(call, 1, call.float_input(1).tensor);
  if (a.columns != b.rows) throw Error("cannot multiply {}x{} by {}x{}", a.rows, a.columns, b.rows, b.columns);
  Reals y = Reals::uninitialized({a.rows, b.columns});
  multiply(a, b, y.begin(), b.columns, call.sums());
  if (const auto factors = saturating_factors(call, call.flag("transB") ? 0 : 1)) {
    Reals gains = Reals::uninitialized(y.shape());
    pair_saturation()(gemm_operand(call, 0, factors->activations.tensor()),
                      gemm_operand(call, 1, factors->weights.tensor()), gains.begin(), b.columns);
    factors->add(gains, 1, y);
  }
  const double alpha = call.float_attribute("alpha", 1);
  for (double& element : y) element *= alpha;
  // As in BLAS, C is not read when beta is 0.
  if (const double beta = call.float_attribute("beta", 1); call.has(2) && beta != 0) {
    const Reals c(broadcast_to(call.reals(2).tensor(), y.shape()));
    for (Index i = 0; i < y.size(); ++i) y[i] += beta * c[i];
  }
  return y.as(call.type(0));
}

/// Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant_of(std::span<double> matrix, Index order) {
  const auto at = [&](Index row, Index column) -> double& { return matrix[row * order + column]; };
  double determinant = 1;
  for (Index k = 0; k < order; ++k) {
    stop_if_cancelled();
    Index pivot = k;
    for (Index row = k + 1; row < order; ++row) {
      if (std::abs(at(row, k)) > std::abs(at(pivot, k))) pivot = row;
    }
    if (pivot != k) {
      std::swap_ranges(&at(k, 0), &at(k, 0) + order, &at(pivot, 0));
      determinant = -determinant;
    }
    if (at(k, k) == 0) return 0;
    determinant *= at(k, k);
    for (Index row = k + 1; row < order; ++row) {
      const double factor = at(row, k) / at(k, k);
      for (Index column = k + 1; column < order; ++column) at(row, column) -= factor * at(k, column);
    }
  }
  return determinant;
}

Outputs determinant(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index order = shape.back();
  require(shape[shape.size() - 2] == order, "its matrices must be square");
  Reals matrices = Reals::copy_of(call.float_input(0).tensor);
  for (const double element : matrices) {
    if (!std::isfinite(element)) throw Unsupported("with NaN or Inf, a determinant depends on the algorithm");
  }
  Reals y = Reals::uninitialized(part_of(shape, 0, call.rank(0) - 2));
  for (Index i = 0; i < y.size(); ++i) y[i] = determinant_of(matrices.row(i, order * order), order);
  return y.as(call.type(0));
}

constexpr Description kMatrixProduct{
    .kind = Kind::product, .factors = {0, 1}, .terms = terms::matrix_row, .channels = terms::matrix_channels};

constexpr Operator kMatrixOperators[] = {
    {"Det", determinant, {.kind = Kind::reduction, .properties = kCancels, .terms = terms::last_two_axes}},
    {"Gemm", gemm, kMatrixProduct, 3, "transA:flag transB:flag alpha:real beta:real"},
    {"MatMul", matmul, kMatrixProduct, 2},
};

}  // namespace

Family matrix_operators() { return kMatrixOperators; }

}  // namespace whydiff::exact
