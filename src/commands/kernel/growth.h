#pragma once

#include <optional>

#include "commands/kernel/histories.h"

/// How the separation of saved trajectories grows.
namespace whydiff::kernel {

/// All the items together. Trajectories do not show which of them read each other, so any may pass its difference on.
struct Crowd {
  /// For each frame, the largest separation until then.
  Row envelope;
  /// For each frame, the most that an item's separation grew in it.
  Row steepest;
  /// For each frame, how many items went from agreeing to unrelated in it, and of those, how many the reference alone
  /// shows to be unpredictable there.
  Row torn;
  Row unpredictable;
  std::optional<std::size_t> first_difference;

  void add(const History& history);
};

struct GrowthShape {
  std::optional<std::size_t> first_difference;
  std::optional<std::size_t> parting;
  /// Where the separation first exceeds what rounding and its growth so far account for.
  std::optional<std::size_t> jump;
  /// Whether chaos between two frames could also have made that jump.
  bool is_unclear = false;
  /// Whether it parted faster than drift does.
  bool is_exponential = false;
  /// Whether its growth shows that, and not just how far it went.
  bool is_accelerating = false;
};

/// Whether the frames are far apart, so that much can happen between two.
bool has_coarse_frames(const History& history);

/// The crowd includes this item.
GrowthShape shape_of_growth(const History& history, const Crowd& crowd);

}  // namespace whydiff::kernel
