#include <algorithm>

#include "exact/convolve.h"
#include "exact/float8.h"
#include "exact/open.h"
#include "exact/quantized.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

/// An optional zero point in the form of the scale, whose shape it must have.
Tensor zero_point(const Call& call, const Shape& scale_shape) {
  if (!call.has(2)) return {DType::i8, scale_shape};
  if (call.tensor(2).size() != 1 || element_count(scale_shape) != 1) call.require_shape(2, scale_shape);
  // The specification's formula has it, but its text says that floats have none, and runtimes ignore it.
  const bool is_ignored = is_float(call.type(2)) &&
                          std::ranges::any_of(call.reals(2), [](double zero) { return zero != 0; }) &&
                          open_answer(call, {"the zero point of a float type", {"applied", "ignored"}}) == 1;
  return is_ignored ? Tensor(DType::i8, scale_shape) : call.tensor(2).reshaped(scale_shape);
}

Outputs quantize(const Call& call) {
  const DType type = call.has(2) ? call.type(2) : call.type_attribute("output_dtype", DType::u8);
  // A scale that is an integer or a bare exponent is no type to divide in.
  const DType own = is_float(call.type(1)) && call.type(1) != DType::f8e8m0 ? call.type(1)
                    : call.type(0) == DType::i32                            ? DType::f64
                                                                            : DType::f32;
  const DType precision = call.type_attribute("precision", own);
  require(is_float(precision), "precision must be a float type");
  const Reals steps = divided(call.tensor(0), spread(call.node(), call.shape(0), call.tensor(1)), precision);
  return to_grid(call, steps, spread(call.node(), call.shape(0), zero_point(call, call.shape(1))), type);
}

Outputs dequantize(const Call& call) {
  require(!is_float(call.type(0)) || is_small_float(call.type(0)), "input 0 must hold integers or small floats");
  const DType type = call.type_attribute("output_dtype", call.float_input(1).type);
  require(is_float(type) && !is_small_float(type), "output_dtype must be a float type of at least 16 bits");
  return dequantized(call.tensor(0), spread(call.node(), call.shape(0), call.tensor(1)),
                     spread(call.node(), call.shape(0), zero_point(call, call.shape(1))))
      .as(type);
}

Outputs dynamic_quantize(const Call& call) {
  const Reals x = call.reals(0);
  const DynamicGrid grid = dynamically_quantized(call, x);
  const bool is_empty = std::ranges::all_of(x, [](double value) { return value == 0; });
  report_undefined(call, 1, scalar(is_empty ? 1 : 0), "the scale for a range that is empty is undefined");
  return {Value(grid.levels), Value(grid.scale, DType::f32), Value(grid.zero)};
}

Outputs matmul_integer(const Call& call) {
  return integer_product(call, operand_of(call, 0, 2), operand_of(call, 1, 3)).as(DType::i32);
}

Outputs conv_integer(const Call& call) {
  return integer_convolution(call, operand_of(call, 0, 2), operand_of(call, 1, 3)).as(DType::i32);
}

Outputs quantized_matmul(const Call& call) {
  const Reals y = scaled_product(call, operand_of(call, 0, 2), call.tensor(1), operand_of(call, 3, 5), call.tensor(4));
  return requantized(call, y, 6, call.type(7));
}

Outputs quantized_conv(const Call& call) {
  Reals sums = integer_convolution(call, operand_of(call, 0, 2), operand_of(call, 3, 5));
  if (call.has(8)) {
    call.require_shape(8, {sums.shape()[1]});
    add_bias(sums, Reals(call.tensor(8)));
  }
  const Reals y = rescaled(sums, call.tensor(1).reshaped({}), along(call.tensor(4), sums.shape(), 1));
  return requantized(call, y, 6, call.type(7));
}

constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kQuantizationOperators[] = {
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

Family quantization_operators() { return kQuantizationOperators; }

}  // namespace whydiff::exact
