// Products of 8-bit or 16-bit integers that ONNX itself lacks.

#include "exact/elementwise.h"
#include "exact/operators/microsoft/quantized_families.h"
#include "exact/product.h"
#include "exact/quantized.h"

namespace whydiff::exact::microsoft {
namespace {

Reals with_bias(const Call& call, const Reals& y, Index position) {
  if (!call.has(position)) return y;
  return combined<double>(y.tensor(), broadcast_to(call.tensor(position), y.shape()), std::plus());
}

Outputs dynamic_quantize_matmul(const Call& call) {
  const DynamicGrid a = dynamically_quantized(call, call.reals(0));
  const Reals y = scaled_product(call, {a.levels, a.zero, DType::u8}, a.scale, operand_of(call, 1, 3), call.tensor(2));
  return with_bias(call, y, 4).as(call.type(0));
}

Outputs matmul_integer_to_float(const Call& call) {
  const Reals y = scaled_product(call, operand_of(call, 0, 4), call.tensor(2), operand_of(call, 1, 5), call.tensor(3));
  return with_bias(call, y, 6).as(call.float_input(2).type);
}

Outputs matmul_integer16(const Call& call) {
  const DType type = call.type(0) == DType::u16 && call.type(1) == DType::u16 ? DType::u32 : DType::i32;
  return Integers(matrix_product(call.integers(0).tensor(), call.integers(1).tensor(), type, {})).as(type);
}

Outputs quantized_gemm(const Call& call) {
  const auto matrix = [&](Index position, const std::string& flag) {
    call.shape_of_rank(position, 2);
    Operand operand = operand_of(call, position, position + 2);
    if (call.flag(flag)) operand.levels = permuted(operand.levels, {1, 0});
    return operand;
  };
  // C is on the grid of the sums, alpha and all.
  const Reals sums = with_bias(call, integer_product(call, matrix(0, "transA"), matrix(3, "transB")), 6);
  const Reals y =
      rescaled(sums, scalar(call.float_attribute("alpha", 1) * call.real(1)), along(call.tensor(4), sums.shape(), 1));
  if (call.has(7) && !call.has(8)) throw Unsupported("QGemm with y_scale but no y_zero_point has no stated type");
  return call.has(7) ? requantized(call, y, 7, call.type(8)) : y.as(DType::f32);
}

/// Without a scale for its result, it gives floats.
void with_result_grid(const Node& node, Description& description) {
  constexpr std::uint8_t kScale = 7;
  if (node.inputs.size() > kScale && !node.inputs[kScale].empty()) description.result_scale = kScale;
}

constexpr Description product_with(std::uint32_t properties, InputSet settings) {
  return {.kind = Kind::product,
          .properties = properties,
          .settings = settings,
          .factors = {0, 1},
          .terms = terms::matrix_row,
          .channels = terms::matrix_channels};
}

constexpr Operator kIntegerProductOperators[] = {
    {"DynamicQuantizeMatMul", dynamic_quantize_matmul, product_with(kQuantizesOperands, {2}), 5},
    {"MatMulInteger16", matmul_integer16, product_with(kIntegerOperands, {}), 2},
    {"MatMulIntegerToFloat", matmul_integer_to_float, product_with(kIntegerOperands, {}), 7},
    {"QGemm",
     quantized_gemm,
     {.kind = Kind::product,
      .properties = kIntegerOperands,
      .settings = kAllInputs,
      .factors = {0, 3},
      .terms = terms::matrix_row,
      .channels = terms::matrix_channels,
      .amend = with_result_grid},
     9,
     "alpha:real transA:flag transB:flag"},
};

}  // namespace

Family integer_product_operators() { return kIntegerProductOperators; }

}  // namespace whydiff::exact::microsoft
