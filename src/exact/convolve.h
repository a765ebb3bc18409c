#pragma once

#include "exact/call.h"
#include "exact/product.h"
#include "exact/summation.h"

namespace whydiff::exact {

/// Conv with the call's attributes and no bias, for operands of any type.
Reals convolved(const Call& call, const Tensor& x, const Tensor& weights, const Multiplier& weights_by_patches);
/// ConvTranspose, likewise, with the call's sums.
Reals convolved_backwards(const Call& call, const Tensor& x, const Tensor& weights);
/// Adds a value to each channel of a batch of images.
void add_bias(Reals& images, const Reals& bias);
/// Adds each element of the patches to the place that Window::sources gave for it, in the image that starts at `first`.
void add_patches(std::span<const double> patches, const Integers& targets, RunningSums& images, Index first);

}  // namespace whydiff::exact
