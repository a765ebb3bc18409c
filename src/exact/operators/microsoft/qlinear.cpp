// Each of these dequantizes its inputs, runs one of ONNX's own operators, and quantizes the result.

#include "exact/convolve.h"
#include "exact/layout.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/operators/microsoft/quantized_families.h"
#include "exact/quantized.h"

namespace whydiff::exact::microsoft {
namespace {

/// The input that is followed by its one scale and its zero point, which may be absent.
Value real_input(const Call& call, Index position) {
  const Tensor zero = scalar(call.has(position + 2) ? call.real(position + 2) : 0);
  return dequantized(call.integers(position).tensor(), scalar(call.real(position + 1)), zero).as(DType::f32);
}

Value on_grid(const Call& call, const Value& result, Index scale, Index typed_like = 0) {
  return requantized(call, Reals(result.tensor), scale, call.type(typed_like));
}

Value with_channels_first(Value images) {
  require(images.tensor.shape().size() > 2, "its images need at least 3 axes");
  images.tensor = with_axis_moved(images.tensor, std::ssize(images.tensor.shape()) - 1, 1);
  return images;
}

Value with_channels_last(Value images) {
  images.tensor = with_axis_moved(images.tensor, 1, std::ssize(images.tensor.shape()) - 1);
  return images;
}

/// Calls `compute` on the images with their channels first, and gives its result in the layout that they came in.
Value in_own_layout(const Call& call, const Value& images, const std::function<Value(const Value&)>& compute) {
  return call.flag("channels_last") ? with_channels_last(compute(with_channels_first(images))) : compute(images);
}

Value unary(const Call& call, const std::string& op_type) {
  Attributes attributes = call.node().attributes;
  attributes.erase("channels_last");
  const auto compute = [&](const Value& x) { return standard(call, op_type, {x}, attributes); };
  return on_grid(call, in_own_layout(call, real_input(call, 0), compute), 3);
}

Value binary(const Call& call, const std::string& op_type) {
  return on_grid(call, standard(call, op_type, {real_input(call, 0), real_input(call, 3)}), 6);
}

Outputs add(const Call& call) { return binary(call, "Add"); }
Outputs product(const Call& call) { return binary(call, "Mul"); }
Outputs logistic(const Call& call) { return unary(call, "Sigmoid"); }
Outputs leaky_relu(const Call& call) { return unary(call, "LeakyRelu"); }
Outputs reduce_mean(const Call& call) { return unary(call, "ReduceMean"); }
Outputs global_average_pool(const Call& call) { return unary(call, "GlobalAveragePool"); }
Outputs average_pool(const Call& call) { return unary(call, "AveragePool"); }

Outputs softmax(const Call& call) {
  const Index axis = call.axis(-1);
  Value x = real_input(call, 0);
  // Before opset 13, a row spans every axis from that one on.
  if (call.int_attribute("opset") < 13)
    x.tensor = x.tensor.reshaped(followed_by(part_of(call.shape(0), 0, axis), {count_of(call.shape(0), axis)}));
  return on_grid(call, Value(standard(call, "Softmax", {x}, {{"axis", axis}}).tensor.reshaped(call.shape(0))), 3);
}

Outputs concat(const Call& call) {
  require(call.input_count() > 2 && call.input_count() % 3 == 2, "each part needs a scale and a zero point");
  Values parts;
  for (Index position = 2; position < call.input_count(); position += 3) parts.emplace_back(real_input(call, position));
  return on_grid(call, standard(call, "Concat", parts, attributes_among(call, {"axis"})), 0, 1);
}

Outputs where(const Call& call) {
  return on_grid(call, standard(call, "Where", {call.input(0), real_input(call, 1), real_input(call, 4)}), 7, 1);
}

Outputs conv(const Call& call) {
  return in_own_layout(call, call.input(0), [&](const Value& x) {
    Values inputs{x};
    for (Index i = 1; i < call.input_count(); ++i) inputs.push_back(optional_input(call, i));
    return standard(call, "QLinearConv", inputs,
                    attributes_among(call, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  });
}

Outputs conv_transpose(const Call& call) {
  const Shape& kernels = call.shape_of_rank_at_least(3, 3);
  if (call.tensor(4).size() > 1 && call.int_attribute("group", 1) > 1)
    throw Unsupported("QLinearConvTranspose in groups with several scales is not implemented");
  const Reals weights =
      dequantized(call.tensor(3), along(call.tensor(4), kernels, 1), along(call.tensor(5), kernels, 1));
  Reals y = convolved_backwards(call, real_input(call, 0).tensor, weights.tensor());
  if (call.has(8)) {
    call.require_shape(8, {y.shape()[1]});
    add_bias(y, rescaled(Reals(call.tensor(8)), scalar(call.real(1)), call.tensor(4)));
  }
  return requantized(call, y, 6, call.type(7));
}

Outputs max_pool_with_channels_last(const Call& call) {
  return with_channels_last(
      standard(call, "MaxPool", {with_channels_first(call.input(0))},
               attributes_among(call, {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"})));
}

/// A kernel from integers to integers. Its only float inputs are scales.
constexpr Description requantizing(Kind kind, std::uint8_t result_scale, terms::Counter count = nullptr) {
  return {.kind = kind,
          .properties = kIntegerOperands,
          .settings = kAllInputs,
          .terms = count,
          .result_scale = result_scale};
}

constexpr Description requantizing_filter(terms::Counter count, terms::ChannelFinder channels) {
  Description description = requantizing(Kind::product, 6, count);
  description.factors = {0, 3};
  description.channels = channels;
  return description;
}

constexpr Operator kQlinearOperators[] = {
    {"NhwcMaxPool",
     max_pool_with_channels_last,
     {Kind::selection},
     1,
     "auto_pad ceil_mode:flag dilations kernel_shape pads strides"},
    {"QLinearAdd", add, requantizing(Kind::arithmetic, 6), 8},
    {"QLinearAveragePool", average_pool, requantizing(Kind::reduction, 3, terms::pooling_window), 5,
     "count_include_pad:flag ceil_mode:flag auto_pad channels_last kernel_shape pads strides"},
    {"QLinearConcat", concat, requantizing(Kind::arithmetic, 0), kAnyNumber, "axis:axis"},
    {"QLinearConv", conv, requantizing_filter(terms::quantized_filter, terms::channels_first), 9,
     "auto_pad channels_last dilations group kernel_shape pads strides"},
    {"QLinearConvTranspose", conv_transpose, requantizing_filter(nullptr, terms::channels_second), 9,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"QLinearGlobalAveragePool", global_average_pool, requantizing(Kind::reduction, 3, terms::per_result), 5,
     "channels_last"},
    {"QLinearLeakyRelu", leaky_relu, requantizing(Kind::arithmetic, 3), 5, "alpha:real"},
    {"QLinearMul", product, requantizing(Kind::arithmetic, 6), 8},
    {"QLinearReduceMean", reduce_mean, requantizing(Kind::reduction, 3, terms::per_result), 5, "axes keepdims"},
    {"QLinearSigmoid", logistic, requantizing(Kind::function, 3), 5},
    {"QLinearSoftmax", softmax, requantizing(Kind::normalization, 3), 5, "axis:axis opset"},
    {"QLinearWhere", where, requantizing(Kind::arithmetic, 7), 9},
};

}  // namespace

Family qlinear_operators() { return kQlinearOperators; }

}  // namespace whydiff::exact::microsoft
