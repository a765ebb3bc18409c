#pragma once

#include "commands/kernel/series.h"
#include "findings/options.h"
#include "formats/views.h"

namespace whydiff::kernel {

/// One item of two saved trajectories, or one of its variables.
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

/// Throws Error if tensors of these shapes are no pair of trajectories.
void require_trajectories(const std::string& name, const Shape& reference, Shape target, int time_axis);

/// The items of a pair of tensors, over the frames that both have.
class Histories {
 public:
  Histories(std::string tensor, const formats::Reader& reference, const formats::Reader& target, int time_axis,
            const Options& options);

  /// Empty if it is the only tensor.
  const std::string& name() const { return name_; }
  std::size_t size() const { return sizes_.size(); }
  std::size_t frames() const { return frames_; }
  /// How many variables an item has.
  std::size_t width() const { return width_; }
  bool has_floats() const { return is_float(reference_.dtype()); }
  /// Whether the reference goes on after the target's last frame.
  bool is_cut_short() const { return reference_.shape()[1] > target_.shape()[1]; }
  double roundoff() const { return roundoff_; }
  double atol() const { return atol_; }
  /// How far printing alone may have put the sides apart.
  double printing_error() const { return printing_error_; }
  /// Below this, a device may flush a value's rounding errors to zero.
  double least_size() const { return format_of(DType::f32).smallest_normal / roundoff_; }
  double size_of_item(std::size_t item) const { return sizes_[item]; }
  /// Takes the sides to agree in that variable.
  void ignore(std::size_t item, std::size_t element) { ignored_[item * width_ + element] = true; }

  History operator[](std::size_t item) const;
  /// Of one variable, given its size and the least difference that means anything.
  History history_of(std::size_t item, std::size_t element, double size, double resolution) const;
  std::vector<Series> series_of(std::size_t item) const;

  /// Of an item that is a table's column, or "".
  std::string heading_of(std::size_t item) const { return headings_.empty() ? "" : headings_[item]; }
  /// Where a variable is in a frame.
  Shape place_of(std::size_t item, std::size_t element) const;
  /// Its two values in that frame, and where they are in the tensor.
  Difference difference_at(std::size_t item, std::size_t element, std::size_t frame) const;

 private:
  Row values_of(const Tensor& side, std::size_t item) const;
  Row values_of(const Tensor& side, std::size_t item, std::size_t element) const;

  std::string name_;
  /// As [items, frames, values].
  Tensor reference_;
  Tensor target_;
  std::size_t frames_;
  std::size_t width_;
  std::int64_t time_axis_;
  Shape frame_shape_;
  Names headings_;
  double atol_;
  double printing_error_ = 0;
  double roundoff_ = 0;
  Row sizes_;
  std::vector<bool> ignored_;
};

}  // namespace whydiff::kernel
