#pragma once

// Sums::saturates_pairs. x86 has one instruction for unsigned activations and signed weights. It gets the raw values,
// and zero points are corrected for afterwards, so a product is its exact value plus what the raw pairs gain.

#include "exact/call.h"

namespace whydiff::exact {

bool saturates(const Call& call, DType activations, DType weights);

/// What a convolution gains. `centred` is the input less its zero point.
Reals convolution_gains(const Call& call, const Tensor& centred, double zero, const Tensor& weights);

/// The integers behind the factors of a float product, which a runtime would fuse into an integer one.
struct IntegerFactors {
  /// Both raw.
  Reals activations;
  Reals weights;
  double zero;
  /// The value of one unit of the product: one, or one for each output channel.
  Reals scales;

  /// Adds gains to the product. Each channel has `run` consecutive elements.
  void add(const Reals& gains, Index run, Reals& product) const;
};

/// Nothing unless pairs saturate, and the first two inputs come straight from DequantizeLinear nodes of the main graph
/// whose scales are at hand. `channel_axis` is of the weights.
std::optional<IntegerFactors> saturating_factors(const Call& call, Index channel_axis);

}  // namespace whydiff::exact
