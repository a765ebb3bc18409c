#pragma once

// The geometry that convolutions and pools share.

#include "exact/call.h"

namespace whydiff::exact {

/// Stands for a place in the padding, where Window::sources would give a position.
constexpr Index kPadding = -1;
/// A place past the padding, which ceil_mode can reach.
constexpr Index kOverhang = -2;

/// A kernel that slides over the spatial axes of an image. Each member has an entry for each of those axes.
struct Window {
  Shape image;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads_before;
  Shape pads_after;
  /// How many places the kernel takes.
  Shape stops;

  /// The distance that the dilated kernel covers.
  Index span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// For each element of the kernel (rows) at each of `count` stops from `first` (columns), the position in the image.
  Integers sources(Index first, Index count) const;
};

/// An attribute with `count` entries of at least `least`, which is also their default.
Shape spatial_attribute(const Call& call, const std::string& name, std::size_t count, Index least);
/// Reads strides, dilations and pads, and leaves `image` and `stops` empty.
Window window_attributes(const Call& call, const Shape& kernel, std::size_t rank);
/// Also applies auto_pad and ceil_mode.
Window window_over(const Call& call, const Shape& image, const Shape& kernel);

}  // namespace whydiff::exact
