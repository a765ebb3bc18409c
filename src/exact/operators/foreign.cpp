// Operators that exact cannot evaluate, but whose traits the judge needs.

#include "exact/registry.h"

namespace whydiff::exact {
namespace {

/// A kernel from integers to integers. Its only float inputs are scales.
constexpr Description requantizing(Kind kind, std::uint8_t result_scale, terms::Counter count = nullptr) {
  return {.kind = kind,
          .properties = kIntegerOperands,
          .settings = kAllInputs,
          .terms = count,
          .result_scale = result_scale};
}

constexpr Description requantizing_product(std::uint8_t result_scale, terms::Counter count,
                                           terms::ChannelFinder channels) {
  Description description = requantizing(Kind::product, result_scale, count);
  description.factors = {0, 3};
  description.channels = channels;
  return description;
}

constexpr Description matrix_product(std::uint32_t properties = 0) {
  return {.kind = Kind::product,
          .properties = properties,
          .factors = {0, 1},
          .terms = terms::matrix_row,
          .channels = terms::matrix_channels};
}

/// The weights are packed, so their axes are not those of a matrix.
constexpr Description kPackedProduct{
    .kind = Kind::product, .properties = kIntegerOperands, .factors = {0, 1}, .terms = terms::last_axis};

constexpr Operator kStandard[] = {
    {"MelWeightMatrix", nullptr, {.kind = Kind::generator, .settings = kAllInputs, .f16_since = kNoOpset}},
};

constexpr Operator kMicrosoft[] = {
    {"BiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskBiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"DynamicQuantizeLSTM",
     nullptr,
     {.kind = Kind::product, .properties = kQuantizesOperands, .factors = {0, 1, 2, 5}}},
    {"DynamicQuantizeMatMul", nullptr, matrix_product(kQuantizesOperands)},
    {"MatMulBnb4", nullptr, kPackedProduct},
    {"MatMulIntegerToFloat", nullptr, matrix_product(kIntegerOperands)},
    {"MatMulNBits", nullptr, kPackedProduct},
    {"QAttention", nullptr, {.kind = Kind::product, .properties = kIntegerOperands, .factors = {0, 1, 8}}},
    {"QGemm", nullptr, requantizing_product(7, terms::matrix_row, terms::matrix_channels)},
    {"QLinearAdd", nullptr, requantizing(Kind::arithmetic, 6)},
    {"QLinearAveragePool", nullptr, requantizing(Kind::reduction, 3, terms::pooling_window)},
    {"QLinearConcat", nullptr, requantizing(Kind::arithmetic, 0)},
    {"QLinearConv", nullptr, requantizing_product(6, terms::quantized_filter, terms::channels_first)},
    {"QLinearConvTranspose", nullptr, requantizing_product(6, nullptr, terms::channels_second)},
    {"QLinearGlobalAveragePool", nullptr, requantizing(Kind::reduction, 3, terms::per_result)},
    {"QLinearLeakyRelu", nullptr, requantizing(Kind::arithmetic, 3)},
    {"QLinearMul", nullptr, requantizing(Kind::arithmetic, 6)},
    {"QLinearReduceMean", nullptr, requantizing(Kind::reduction, 3, terms::per_result)},
    {"QLinearSigmoid", nullptr, requantizing(Kind::function, 3)},
    {"QLinearSoftmax", nullptr, requantizing(Kind::normalization, 3)},
    {"QLinearWhere", nullptr, requantizing(Kind::arithmetic, 7)},
};

constexpr Operator kOpenVino[] = {
    {"FakeQuantize", nullptr, {.kind = Kind::quantizer, .settings = InputSet::from(1)}},
};

}  // namespace

Family unevaluated_operators() { return kStandard; }
Family microsoft_operators() { return kMicrosoft; }
Family openvino_operators() { return kOpenVino; }

}  // namespace whydiff::exact
