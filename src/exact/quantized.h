#pragma once

// What the quantized operators share. Integers of up to 32 bits, and sums of products of 8-bit ones, are exact in f64,
// so it serves for them here.

#include "exact/call.h"

namespace whydiff::exact {

/// An f64 tensor with no axes.
Tensor scalar(double value);
/// A per-tensor or per-axis parameter, in a shape that broadcasts to `shape`.
Tensor along(const Tensor& parameter, const Shape& shape, Index axis);
/// Likewise for one that may be per block, by the node's attributes `axis` and `block_size`.
Tensor spread(const Node& node, const Shape& shape, const Tensor& parameter);

/// x / scale. The specification fixes the precision of this division, and it decides which way a near tie goes.
Reals divided(const Tensor& x, const Tensor& scale, DType precision);
/// Rounds to even, adds the zero point and saturates. Where `steps` is NaN, the call's first output is undefined.
Value to_grid(const Call& call, const Reals& steps, const Tensor& zero, DType type);
/// (levels - zero) * scale, with broadcasting.
Reals dequantized(const Tensor& levels, const Tensor& scale, const Tensor& zero);
/// On the grid whose one scale is input `scale`, and whose zero point, if any, is the next input.
Value requantized(const Call& call, const Reals& values, Index scale, DType type);

/// Values as u8, on the grid that just holds them and 0.
struct DynamicGrid {
  Tensor levels;
  /// 1 if all of them are 0.
  Tensor scale;
  Tensor zero;
};
DynamicGrid dynamically_quantized(const Call& call, const Reals& x);

/// An 8-bit factor of a product.
struct Operand {
  Tensor levels;
  Tensor zero;
  DType type;
};
/// The input with the zero point may be absent.
Operand operand_of(const Call& call, Index levels, Index zero);

/// Of the operands less their zero points, which may differ between the rows of a and between the columns of b.
Reals integer_product(const Call& call, const Operand& a, const Operand& b);
/// The same as real numbers.
Reals scaled_product(const Call& call, const Operand& a, const Tensor& a_scale, const Operand& b,
                     const Tensor& b_scale);
Reals integer_convolution(const Call& call, const Operand& x, const Operand& weights);
/// Sums times two scales, which must broadcast to their shape.
Reals rescaled(const Reals& sums, const Tensor& left_scale, const Tensor& right_scale);

}  // namespace whydiff::exact
