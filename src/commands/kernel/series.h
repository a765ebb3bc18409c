#pragma once

#include <span>

#include "commands/kernel/frames.h"

namespace whydiff::kernel {

/// One variable of two saved trajectories, a value for each frame.
struct Series {
  Row reference;
  Row target;

  /// The first frame in which the sides differ by more than `floor`, or the number of frames.
  std::size_t first_difference(double floor) const;
  /// The first frame in which the reference is not zero, or the number of frames.
  std::size_t onset() const;
  /// Whether the reference keeps well to one side of zero.
  bool is_clear_of_zero() const;
  /// Whether the sides agree in three digits for a while from that frame on, which noise does not.
  bool agrees_from(std::size_t frame, double floor) const;
  /// Whether the reference begins as a curve, and not as the scatter that rounding leaves.
  bool begins_smoothly() const;
  /// Whether the reference has next to nothing, as at the node of a wave, whose symmetry one side may keep exactly.
  bool is_zero_beside_target() const;
  /// For such a variable, whether the target holds a quantity and not noise.
  bool appears_in_target() const;
  /// The most that rounding adds to it in one frame. If the frames are far apart, that is its whole movement.
  double roughness() const;
  /// Whether the frames from this one on each add about the same to the difference, and far more than it scatters.
  bool is_biased_from(std::size_t frame) const;
};

/// Of the finite values, in size.
double largest_finite(std::span<const double> values);

}  // namespace whydiff::kernel
