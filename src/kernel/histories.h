#pragma once

#include "diagnose/options.h"
#include "kernel/frames.h"

namespace whydiff::kernel {

/// One item of two saved trajectories.
struct History {
  /// The reference's, a frame after the other.
  Row values;
  /// For each frame, the largest difference between the sides, over the item's size.
  Row separation;
  /// For each frame, how far the reference moved since the one before, over the item's range.
  Row movement;
  /// The unit roundoff, or whatever else is the least separation that means anything.
  double resolution = 0;
  /// The widest span of one of its elements.
  double range = 0;

  /// How far apart the reference is at two frames, over its range.
  double gap(std::size_t first, std::size_t second) const;
};

/// Why tensors of these shapes are no pair of trajectories, or "".
std::string obstacle_of(Shape reference, Shape target, int time_axis);

/// The items of a pair of tensors, over the frames that both have.
class Histories {
 public:
  Histories(std::string tensor, const Tensor& reference, const Tensor& target, int time_axis, const Options& options);

  /// Empty if it is the only tensor.
  const std::string& name() const { return name_; }
  std::size_t size() const { return sizes_.size(); }
  std::size_t frames() const { return frames_; }
  History operator[](std::size_t item) const;

 private:
  Row values_of(const Tensor& side, std::size_t item) const;

  std::string name_;
  /// As [items, frames, values].
  Tensor reference_;
  Tensor target_;
  std::size_t frames_;
  std::size_t width_;
  double atol_;
  double roundoff_ = 0;
  Row sizes_;
};

}  // namespace whydiff::kernel
