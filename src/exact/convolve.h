#pragma once

#include "exact/call.h"

namespace whydiff::exact {

/// Conv with the call's attributes and no bias, for operands of any type.
Reals convolved(const Call& call, const Tensor& x, const Tensor& weights);
/// ConvTranspose, likewise.
Reals convolved_backwards(const Call& call, const Tensor& x, const Tensor& weights);
/// Adds a value to each channel of a batch of images.
void add_bias(Reals& images, const Reals& bias);
/// Adds each element of the patches to the place in the image that Window::sources gave for it.
void add_patches(std::span<const double> patches, const Integers& targets, std::span<double> image);

}  // namespace whydiff::exact
