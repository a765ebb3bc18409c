#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace whydiff {

/// How a converter turns float weights into narrower numbers.
struct WeightGrid {
  enum class Span : std::uint8_t {
    /// The largest size is 127 steps.
    symmetric,
    /// It is 127.5, so that all 256 levels are used.
    full_symmetric,
    /// The step is the least power of two that holds it.
    power_of_two,
    /// 255 steps span the weights and zero, which is a level.
    zero_point,
    /// 255 steps lead from the least weight to the greatest.
    least_to_greatest,
  };

  enum class Scales : std::uint8_t { per_channel, per_tensor, along_first_axis };

  /// For 8-bit integers.
  Span span = Span::symmetric;
  Scales scales = Scales::per_channel;
  /// Whether the device's weights are just these. If not, they are only as rough.
  bool is_exact = false;
  /// For 16-bit floats: whether it drops the further digits.
  bool cuts = false;

  bool operator==(const WeightGrid&) const = default;
};

/// The 8-bit grids that converters use, the commonest first.
std::vector<WeightGrid> weight_grids();

/// The channels lie along `axis`. `nudge` is added to each weight first, in steps, and tips the near ties.
Tensor on_grid(const Tensor& weights, std::int64_t axis, const WeightGrid& grid, double nudge);

}  // namespace whydiff
