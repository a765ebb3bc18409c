#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace whydiff {

/// How many of a tensor's values are meant, and where they lie, as far as they keep to a pattern.
struct Location {
  /// Both ends belong to it.
  struct Span {
    std::int64_t first = 0;
    std::int64_t last = 0;
  };
  struct Axis {
    std::int64_t axis = 0;
    std::vector<Span> spans;
    /// Whether they reach its last coordinate.
    bool reaches_end = false;
  };

  std::int64_t count = 0;
  /// The tensor's size and number of axes.
  std::int64_t total = 0;
  std::int64_t rank = 0;
  /// Those along which they keep to a few spans.
  std::vector<Axis> axes;
  /// The width of the border of the last two axes that holds them all, or 0.
  std::int64_t border = 0;
  /// In row-major order, if nothing else confines them.
  std::optional<Span> positions;

  bool is_scattered() const { return axes.empty() && border == 0 && !positions; }
};

}  // namespace whydiff
