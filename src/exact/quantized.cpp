#include "exact/quantized.h"

#include <algorithm>
#include <cmath>

#include "exact/convolve.h"
#include "exact/elementwise.h"
#include "exact/float8.h"
#include "exact/open.h"
#include "exact/product.h"
#include "exact/saturated_pairs.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// An operand less its zero point. Held as i16, it takes a quarter of the memory of f64.
Tensor centred(const Call& call, const Operand& operand, const Tensor& zero) {
  const Tensor& x = operand.levels;
  if (is_small_float(operand.type)) return combined<double>(x, broadcast_to(zero, x.shape()), std::minus()).tensor();
  if (operand.type != DType::u8 && operand.type != DType::i8)
    throw Unsupported(fmt::format("{} of {} is not implemented", call.op_type(), name_of(operand.type)));
  require(zero.dtype() == x.dtype(), "a zero point must have its tensor's type");
  if (identical(zero, Tensor(zero.dtype(), zero.shape()))) return x;
  const Tensor values = converted(x, DType::i16);
  const Tensor offsets = broadcast_to(converted(zero, DType::i16), x.shape());
  Tensor result = Tensor::uninitialized(DType::i16, x.shape());
  std::ranges::transform(values.values<std::int16_t>(), offsets.values<std::int16_t>(),
                         result.writable<std::int16_t>().begin(), std::minus());
  return result;
}

/// A scale or zero point of a matrix product: one value, or one for each row of A (axis -2) or column of B (-1).
Tensor per_line(const Tensor& parameter, const Shape& operand, Index axis) {
  if (parameter.size() == 1) return parameter.reshaped({});
  if (operand.size() < 2) throw Unsupported("a vector with several scales or zero points is undefined");
  if (parameter.shape().size() == 1) return along(parameter, operand, axis);
  const Index summed_axis = std::ssize(parameter.shape()) + (axis == -1 ? -2 : -1);
  require(parameter.shape()[summed_axis] == 1, "a scale or zero point cannot vary along the summed axis");
  return parameter;
}

}  // namespace

Tensor scalar(double value) { return Tensor::from_doubles(DType::f64, {}, {&value, 1}); }

Tensor along(const Tensor& parameter, const Shape& shape, Index axis) {
  if (parameter.size() == 1) return parameter.reshaped({});
  axis = from_front(axis, std::ssize(shape), "axis");
  if (parameter.shape() != Shape{shape[axis]}) {
    throw Error("a scale or zero point of {} does not suit axis {} of {}", shape_text(parameter.shape()), axis,
                shape_text(shape));
  }
  return parameter.reshaped(with_extent(Shape(shape.size(), 1), axis, shape[axis]));
}

Tensor spread(const Node& node, const Shape& shape, const Tensor& parameter) {
  const auto block = node.get<Index>("block_size", 0);
  require(block >= 0, "block_size cannot be negative");
  if (block == 0 || parameter.size() == 1) return along(parameter, shape, node.get<Index>("axis", 1));
  const Index axis = from_front(node.get<Index>("axis", 1), std::ssize(shape), "axis");
  if (const Shape expected = with_extent(shape, axis, ceil_div(shape[axis], block)); parameter.shape() != expected)
    throw Error("its scale must have the shape {}, not {}", shape_text(expected), shape_text(parameter.shape()));
  Shape blocks = first_numbers(shape[axis]);
  for (Index& position : blocks) position /= block;
  return taken(parameter, axis, blocks);
}

Reals divided(const Tensor& x, const Tensor& scale, DType precision) {
  if (precision == DType::f32) {
    // The usual case, in a form that the compiler vectorises.
    const auto as_f32 = [](double value) {
      const double rounded = static_cast<float>(value);
      return std::abs(rounded) == kInf ? value : rounded;
    };
    return combined<double>(x, scale, [=](double value, double step) { return as_f32(as_f32(value) / as_f32(step)); });
  }
  return combined<double>(x, scale, [=](double value, double step) {
    return as_declared(as_declared(value, precision) / as_declared(step, precision), precision);
  });
}

Value to_grid(const Call& call, const Reals& steps, const Tensor& zero, DType type) {
  if (is_small_float(type) && type != DType::f8e8m0) {
    // Adding 0 would lose the sign of -0.
    const auto shifted = [](double step, double offset) { return offset == 0 ? step : step + offset; };
    return to_small_float(call, combined<double>(steps.tensor(), zero, shifted), type);
  }
  if (is_float(type) || type == DType::boolean || size_of(type) > 4)
    throw Error("cannot quantize to {}", name_of(type));
  const auto is_nan = [](double step) { return std::isnan(step); };
  if (is_nan(maximum_of(steps.row(0, steps.size()))))
    report_undefined(call, 0, mapped(steps, is_nan).tensor(), "quantizing NaN is undefined");
  const auto least = static_cast<double>(range_of(type).first);
  const auto greatest = static_cast<double>(range_of(type).second);
  const auto place = [=](double step, double offset) {
    // Beside this, a double has no fraction left. Whatever is too large for that to hold is clamped anyway.
    constexpr double kShifter = 0x1.8p52;
    const double level = ((step + kShifter) - kShifter) + offset;
    const double above_least = level > least ? level : least;
    return above_least < greatest ? above_least : greatest;
  };
  return combined<double>(steps.tensor(), zero, place).as(type);
}

Reals dequantized(const Tensor& levels, const Tensor& scale, const Tensor& zero) {
  return combined<double>(combined<double>(levels, zero, std::minus()).tensor(), scale, std::multiplies());
}

Value requantized(const Call& call, const Reals& values, Index scale, DType type) {
  const Tensor zero = call.has(scale + 1) ? call.tensor(scale + 1) : scalar(0);
  if (call.tensor(scale).size() != 1 || zero.size() != 1)
    throw Unsupported("an output with several scales is not implemented");
  const double step = call.real(scale);
  return to_grid(call, mapped(values, [=](double value) { return value / step; }), zero.reshaped({}), type);
}

DynamicGrid dynamically_quantized(const Call& call, const Reals& x) {
  const Reals negated = mapped(x, std::negate());
  const double least = smaller(-maximum_of(negated.row(0, x.size())), 0);
  const double greatest = larger(maximum_of(x.row(0, x.size())), 0);
  // The scale is an f32 number, and the integers must agree with it.
  const auto f32 = [](double value) { return round_to(DType::f32, value); };
  const double scale = least == greatest ? 1 : f32(f32(f32(greatest) - f32(least)) / UINT8_MAX);
  if (!std::isfinite(scale) || scale == 0)
    throw Unsupported("the scale for a range that is tiny or not finite is undefined");
  const Tensor zero = to_grid(call, Reals(scalar(f32(-f32(least) / scale))), scalar(0), DType::u8).tensor;
  return {to_grid(call, divided(x.tensor(), scalar(scale), DType::f32), zero, DType::u8).tensor, scalar(scale), zero};
}

Operand operand_of(const Call& call, Index levels, Index zero) {
  return {call.tensor(levels), call.has(zero) ? call.tensor(zero) : Tensor(call.type(levels), {}), call.type(levels)};
}

Reals integer_product(const Call& call, const Operand& a, const Operand& b) {
  const Tensor left = centred(call, a, per_line(a.zero, a.levels.shape(), -2));
  const Tensor right = centred(call, b, per_line(b.zero, b.levels.shape(), -1));
  const Tensor sums = matrix_product(left, right, DType::f64, multiplier({}));
  if (!saturates(call, a.type, b.type)) return Reals(sums);
  return combined<double>(sums, matrix_product(a.levels, b.levels, DType::f64, pair_saturation()), std::plus());
}

Reals scaled_product(const Call& call, const Operand& a, const Tensor& a_scale, const Operand& b,
                     const Tensor& b_scale) {
  const Reals sums = integer_product(call, a, b);
  const Tensor left = per_line(a_scale, a.levels.shape(), -2);
  Tensor right = per_line(b_scale, b.levels.shape(), -1);
  // A vector's product has no axis for the rows.
  if (a.levels.shape().size() == 1 && right.size() > 1)
    right = right.reshaped(with_axis_removed(right.shape(), std::ssize(right.shape()) - 2));
  if (b.levels.shape().size() == 1 && left.size() > 1)
    return rescaled(sums, left.reshaped(with_axis_removed(left.shape(), std::ssize(left.shape()) - 1)), right);
  return rescaled(sums, left, right);
}

Reals integer_convolution(const Call& call, const Operand& x, const Operand& weights) {
  const Tensor zero = x.zero.reshaped({});
  const Tensor images = centred(call, x, zero);
  const Tensor kernels = centred(call, weights, along(weights.zero, weights.levels.shape(), 0));
  Reals sums = convolved(call, images, kernels, multiplier({}));
  if (!saturates(call, x.type, weights.type)) return sums;
  return combined<double>(sums.tensor(), convolution_gains(call, images, zero.at(0), weights.levels).tensor(),
                          std::plus());
}

Reals rescaled(const Reals& sums, const Tensor& left_scale, const Tensor& right_scale) {
  const Reals scale = combined<double>(left_scale, right_scale, std::multiplies());
  return combined<double>(sums.tensor(), broadcast_to(scale.tensor(), sums.shape()), std::multiplies());
}

}  // namespace whydiff::exact
