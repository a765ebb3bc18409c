// Integers of up to 32 bits, and sums of products of 8-bit ones, are exact in f64, so it serves for them here.

#include <algorithm>
#include <cmath>

#include "core/float8.h"
#include "exact/convolve.h"
#include "exact/elementwise.h"
#include "exact/float8.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/saturated_pairs.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// An optional zero point in the form of the scale, whose shape it must have.
Tensor zero_point(const Call& call, Index position, const Shape& scale_shape) {
  if (!call.has(position)) return {DType::i64, scale_shape};
  if (call.tensor(position).size() != 1 || element_count(scale_shape) != 1) call.require_shape(position, scale_shape);
  if (!is_f8(call.type(position))) return call.integers(position).tensor().reshaped(scale_shape);
  // Runtimes ignore or refuse any other, although the specification's formula adds it.
  if (std::ranges::any_of(call.reals(position), [](double zero) { return zero != 0; }))
    throw Unsupported("a zero point other than 0 is not implemented for 8-bit floats");
  return {DType::i64, scale_shape};
}

/// A per-tensor or per-axis parameter, in a shape that broadcasts to `shape`.
Tensor along(const Tensor& parameter, const Shape& shape, Index axis) {
  if (parameter.size() == 1) return parameter.reshaped({});
  axis = from_front(axis, std::ssize(shape), "axis");
  if (parameter.shape() != Shape{shape[axis]}) {
    throw Error("a scale or zero point of {} does not suit axis {} of {}", shape_text(parameter.shape()), axis,
                shape_text(shape));
  }
  return parameter.reshaped(with_extent(Shape(shape.size(), 1), axis, shape[axis]));
}

/// A scale or zero point of QuantizeLinear or DequantizeLinear, in a shape that broadcasts to the input's.
Tensor spread(const Call& call, const Tensor& parameter) {
  const Shape& shape = call.shape(0);
  const Index block = call.int_attribute("block_size", 0);
  require(block >= 0, "block_size cannot be negative");
  if (block == 0 || parameter.size() == 1) return along(parameter, shape, call.int_attribute("axis", 1));
  const Index axis = call.axis(1);
  call.require_shape(1, with_extent(shape, axis, ceil_div(shape[axis], block)));
  Shape blocks = first_numbers(shape[axis]);
  for (Index& position : blocks) position /= block;
  return taken(parameter, axis, blocks);
}

/// Rounds to even, adds the zero point and saturates.
Value to_grid(const Reals& steps, const Tensor& zero, DType type) {
  if (is_float(type) || type == DType::boolean || size_of(type) > 4)
    throw Error("cannot quantize to {}", name_of(type));
  const auto least = static_cast<double>(range_of(type).first);
  const auto greatest = static_cast<double>(range_of(type).second);
  const auto place = [=](double step, double offset) {
    if (std::isnan(step)) throw Unsupported("quantizing NaN is undefined");
    return std::clamp(std::nearbyint(step) + offset, least, greatest);
  };
  return combined<double>(steps.tensor(), zero, place).as(type);
}

/// The specification fixes the precision of this division, and it decides which way a near tie goes.
Reals divided(const Tensor& x, const Tensor& scale, DType precision) {
  return combined<double>(x, scale, [=](double value, double step) {
    return as_declared(as_declared(value, precision) / as_declared(step, precision), precision);
  });
}

Outputs quantize(const Call& call) {
  const DType type = call.has(2) ? call.type(2) : call.type_attribute("output_dtype", DType::u8);
  const DType precision = call.type_attribute("precision", call.float_input(1).type);
  require(is_float(precision), "precision must be a float type");
  const Reals steps = divided(call.tensor(0), spread(call, call.tensor(1)), precision);
  const Tensor zero = spread(call, zero_point(call, 2, call.shape(1)));
  return is_f8(type) ? to_f8(call, steps, type) : to_grid(steps, zero, type);
}

Outputs dequantize(const Call& call) {
  require(!is_float(call.type(0)) || is_f8(call.type(0)), "input 0 must hold integers or 8-bit floats");
  const DType type = call.type_attribute("output_dtype", call.float_input(1).type);
  require(is_float(type), "output_dtype must be a float type");
  const Reals steps = combined<double>(call.tensor(0), spread(call, zero_point(call, 2, call.shape(1))), std::minus());
  return combined<double>(steps.tensor(), spread(call, call.tensor(1)), std::multiplies()).as(type);
}

Outputs dynamic_quantize(const Call& call) {
  const Reals x = call.reals(0);
  double least = 0;
  double greatest = 0;
  for (const double value : x) {
    least = smaller(least, value);
    greatest = larger(greatest, value);
  }
  // The scale is an f32 number, and the integers must agree with it.
  const auto f32 = [](double value) { return round_to(DType::f32, value); };
  Reals scale = Reals::zeros({});
  scale[0] = f32(f32(f32(greatest) - f32(least)) / UINT8_MAX);
  if (!std::isfinite(scale[0]) || scale[0] == 0)
    throw Unsupported("the scale for a range that is empty or not finite is undefined");
  Reals offset = Reals::zeros({});
  offset[0] = f32(-f32(least) / scale[0]);
  const Value zero = to_grid(offset, Tensor(DType::f64, {}), DType::u8);
  return {to_grid(divided(x.tensor(), scale.tensor(), DType::f32), zero.tensor, DType::u8), scale.as(DType::f32), zero};
}

/// An 8-bit operand less its zero point. Held as i16, it takes a quarter of the memory of f64.
Tensor centred(const Call& call, Index position, const Tensor& zero) {
  const Tensor& x = call.tensor(position);
  if (x.dtype() != DType::u8 && x.dtype() != DType::i8)
    throw Unsupported(fmt::format("{} of {} is not implemented", call.op_type(), name_of(x.dtype())));
  require(zero.dtype() == x.dtype(), "a zero point must have its tensor's type");
  if (identical(zero, Tensor(zero.dtype(), zero.shape()))) return x;
  const Tensor values = converted(x, DType::i16);
  const Tensor offsets = broadcast_to(converted(zero, DType::i16), x.shape());
  Tensor result = Tensor::uninitialized(DType::i16, x.shape());
  std::ranges::transform(values.values<std::int16_t>(), offsets.values<std::int16_t>(),
                         result.writable<std::int16_t>().begin(), std::minus());
  return result;
}

Tensor input_or_zero(const Call& call, Index position, DType type) {
  return call.has(position) ? call.tensor(position) : Tensor(type, {});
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

Reals integer_product(const Call& call, Index a, Index a_zero, Index b, Index b_zero) {
  const Tensor left = centred(call, a, per_line(input_or_zero(call, a_zero, call.type(a)), call.shape(a), -2));
  const Tensor right = centred(call, b, per_line(input_or_zero(call, b_zero, call.type(b)), call.shape(b), -1));
  const Tensor sums = matrix_product(left, right, DType::f64, multiplier({}));
  if (!saturates(call, call.type(a), call.type(b))) return Reals(sums);
  return combined<double>(sums, matrix_product(call.tensor(a), call.tensor(b), DType::f64, pair_saturation()),
                          std::plus());
}

Reals integer_convolution(const Call& call, Index x, Index x_zero, Index w, Index w_zero) {
  const Tensor zero = input_or_zero(call, x_zero, call.type(x)).reshaped({});
  const Tensor images = centred(call, x, zero);
  const Shape& kernels = call.shape(w);
  Reals sums = convolved(call, images, centred(call, w, along(input_or_zero(call, w_zero, call.type(w)), kernels, 0)),
                         multiplier({}));
  if (!saturates(call, call.type(x), call.type(w))) return sums;
  return combined<double>(sums.tensor(), convolution_gains(call, images, zero.at(0), call.tensor(w)).tensor(),
                          std::plus());
}

Outputs matmul_integer(const Call& call) { return integer_product(call, 0, 2, 1, 3).as(DType::i32); }
Outputs conv_integer(const Call& call) { return integer_convolution(call, 0, 2, 1, 3).as(DType::i32); }

/// Brings sums to the grid that inputs 6 and 7 describe.
Value requantized(const Call& call, const Reals& sums, const Tensor& left_scale, const Tensor& right_scale) {
  if (call.tensor(6).size() != 1 || call.tensor(7).size() != 1)
    throw Unsupported("an output with several scales is not implemented");
  const Reals scale = combined<double>(left_scale, right_scale, std::multiplies());
  const double step = call.real(6);
  const Reals steps = combined<double>(sums.tensor(), broadcast_to(scale.tensor(), sums.shape()),
                                       [=](double sum, double factor) { return sum * factor / step; });
  return to_grid(steps, call.tensor(7).reshaped({}), call.type(7));
}

Outputs quantized_matmul(const Call& call) {
  if (std::min(call.rank(0), call.rank(3)) < 2 && std::max(call.tensor(1).size(), call.tensor(4).size()) > 1) {
    throw Unsupported("QLinearMatMul of a vector with several scales is not implemented");
  }
  return requantized(call, integer_product(call, 0, 2, 3, 5), per_line(call.tensor(1), call.shape(0), -2),
                     per_line(call.tensor(4), call.shape(3), -1));
}

Outputs quantized_conv(const Call& call) {
  Reals sums = integer_convolution(call, 0, 2, 3, 5);
  if (call.has(8)) {
    call.require_shape(8, {sums.shape()[1]});
    add_bias(sums, Reals(call.tensor(8)));
  }
  return requantized(call, sums, call.tensor(1).reshaped({}), along(call.tensor(4), sums.shape(), 1));
}

constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kOperators[] = {
    {"ConvInteger",
     conv_integer,
     {.kind = Kind::product,
      .properties = kIntegerOperands,
      .factors = {0, 1},
      .terms = terms::filter,
      .channels = terms::channels_first},
     4,
     kConvAttributes},
    {"DequantizeLinear",
     dequantize,
     {.kind = Kind::dequantizer, .settings = InputSet::from(1)},
     3,
     "axis:axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize, {Kind::quantizer}},
    {"MatMulInteger",
     matmul_integer,
     {.kind = Kind::product,
      .properties = kIntegerOperands,
      .factors = {0, 1},
      .terms = terms::matrix_row,
      .channels = terms::matrix_channels},
     4},
    {"QLinearConv",
     quantized_conv,
     {.kind = Kind::product,
      .properties = kIntegerOperands,
      .settings = kAllInputs,
      .factors = {0, 3},
      .terms = terms::quantized_filter,
      .channels = terms::channels_first,
      .result_scale = 6},
     9,
     kConvAttributes},
    {"QLinearMatMul",
     quantized_matmul,
     {.kind = Kind::product,
      .properties = kIntegerOperands,
      .settings = kAllInputs,
      .factors = {0, 3},
      .terms = terms::matrix_row,
      .channels = terms::matrix_channels,
      .result_scale = 6},
     8},
    {"QuantizeLinear",
     quantize,
     {.kind = Kind::quantizer, .settings = InputSet::from(1), .result_scale = 1},
     3,
     "axis:axis block_size output_dtype precision saturate"},
};

}  // namespace

Family quantization_operators() { return kOperators; }

}  // namespace whydiff::exact
