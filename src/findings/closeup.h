#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace whydiff {

/// Where a tensor is wrong, along two of its axes. Each cell covers a block of those, and all of the other axes.
struct HeatMap {
  struct Axis {
    /// Negative if the tensor has too few.
    int number = -1;
    std::int64_t extent = 1;
    std::int64_t cells = 1;
  };
  struct Cell {
    double largest_error = 0;
    /// Whether the sides differ with that on one of them.
    bool has_nan = false;
    bool has_inf = false;
  };

  Axis down;
  Axis across;
  /// Row by row.
  std::vector<Cell> cells;
};

/// How many finite values other than zero lie in each power of two. The first and the last take all beyond them.
struct Magnitudes {
  static constexpr int kLeastExponent = -48;
  std::array<std::int64_t, 2 * -kLeastExponent> counts{};
};

/// A node near the one that is blamed.
struct NearbyNode {
  std::string name;
  std::string op_type;
  /// Its first output, or the model's input that it stands for.
  std::string tensor;
  bool is_blamed = false;
  /// Positions, in the same list, of those that it reads.
  std::vector<std::size_t> sources;
};

/// A closer look at the root cause, for the HTML report.
struct Closeup {
  std::string tensor;
  Shape shape;
  std::vector<HeatMap> maps;
  Magnitudes reference;
  Magnitudes target;
  /// In execution order. Empty without a model.
  std::vector<NearbyNode> nodes;
};

}  // namespace whydiff
