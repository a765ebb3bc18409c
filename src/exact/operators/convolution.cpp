#include "exact/convolve.h"
#include "exact/layout.h"
#include "exact/registry.h"
#include "exact/saturated_pairs.h"
#include "exact/scalar.h"
#include "exact/window.h"

namespace whydiff::exact {
namespace {

Value with_bias(const Call& call, Reals y) {
  if (call.has(2)) add_bias(y, call.reals(2, {y.shape()[1]}));
  return y.as(call.type(0));
}

Outputs conv(const Call& call) {
  Reals y = convolved(call, call.float_input(0).tensor, call.float_input(1).tensor, multiplier(call.sums()));
  if (const auto factors = saturating_factors(call, 0)) {
    const Reals centred = mapped(factors->activations, [&](double level) { return level - factors->zero; });
    factors->add(convolution_gains(call, centred.tensor(), factors->zero, factors->weights.tensor()),
                 count_of(y.shape(), 2), y);
  }
  return with_bias(call, y);
}

Outputs conv_transpose(const Call& call) {
  return with_bias(call, convolved_backwards(call, call.float_input(0).tensor, call.float_input(1).tensor));
}

Outputs columns_to_image(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 3);
  const Shape image = call.list(1);
  const Index plane = element_count(image);
  const Window window = window_over(call, image, call.list(2));
  const Index taps = element_count(window.kernel);
  require(shape[1] % taps == 0 && shape[2] == element_count(window.stops),
          "the columns do not match the blocks of the image");
  const Reals patches = call.reals(0);
  Reals y = Reals::zeros(followed_by({shape[0], shape[1] / taps}, image));
  if (y.size() == 0) return y.as(call.type(0));
  const Integers targets = window.sources(0, shape[2]);
  RunningSums images(call.sums(), y.row(0, y.size()));
  for (Index i = 0; i * plane < y.size(); ++i) add_patches(patches.row(i, targets.size()), targets, images, i * plane);
  images.finish();
  return y.as(call.type(0));
}

Outputs causal_conv_with_state(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 3);
  const Index taps = call.shape_of_rank(1, 3)[2];
  require(taps > 0, "the kernel is empty");
  const Index length = shape[2];
  const DType type = call.type(0);
  const Reals weights = call.reals(1, {shape[1], 1, taps});
  const Reals bias = call.reals_or_zeros(2, {shape[1]});
  const Reals history(
      concatenated({call.reals_or_zeros(3, with_extent(shape, 2, taps - 1)).as(type), call.input(0)}, 2).tensor);
  const bool activated = call.choice("activation", {"none", "silu", "swish"}) != "none";
  Reals y = Reals::uninitialized(shape);
  for (Index i = 0; i < y.size(); ++i) {
    const Index channel = i / length % shape[1];
    const auto signal = history.row(i / length, length + taps - 1);
    const double sum =
        dot_product(weights.row(channel, taps), signal.subspan(i % length, taps), call.sums(), bias[channel]);
    y[i] = activated ? sum * sigmoid(sum) : sum;
  }
  return {y.as(type), Value(sliced(history.tensor(), 2, length, taps - 1), type)};
}

constexpr Operator kConvolutionOperators[] = {
    {"CausalConvWithState",
     causal_conv_with_state,
     {.kind = Kind::product, .factors = {0, 1}, .terms = terms::filter, .channels = terms::channels_first},
     4,
     "activation"},
    {"Col2Im",
     columns_to_image,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::overlapping_blocks},
     3,
     "dilations pads strides"},
    {"Conv",
     conv,
     {.kind = Kind::product, .factors = {0, 1}, .terms = terms::filter, .channels = terms::channels_first},
     3,
     "auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape pads strides"},
    {"ConvTranspose",
     conv_transpose,
     {.kind = Kind::product, .factors = {0, 1}, .terms = terms::transposed_filter, .channels = terms::channels_second},
     3,
     "auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape output_padding output_shape pads strides"},
};

}  // namespace

Family convolution_operators() { return kConvolutionOperators; }

}  // namespace whydiff::exact
