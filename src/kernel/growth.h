#pragma once

#include <optional>
#include <vector>

namespace whydiff::kernel {

/// One item of two saved trajectories. Each list has a value for each frame.
struct History {
  /// The largest difference between the sides, over the item's size.
  std::vector<double> separation;
  /// How far the reference moved since the frame before, over the item's range.
  std::vector<double> movement;
  /// The unit roundoff, or whatever else is the least separation that means anything.
  double resolution = 0;
};

struct GrowthShape {
  std::optional<std::size_t> first_difference;
  std::optional<std::size_t> parting;
  /// Where the separation first exceeds what rounding and its growth so far account for.
  std::optional<std::size_t> jump;
  /// Whether it parted faster than drift does.
  bool is_exponential = false;
  /// Whether the frames are far apart, so that much can happen between two.
  bool is_coarse = false;
};

GrowthShape shape_of_growth(const History& history);

}  // namespace whydiff::kernel
