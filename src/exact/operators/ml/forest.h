#pragma once

#include <vector>

#include "exact/call.h"

namespace whydiff::exact {

/// Decision trees, from either of the two ways in which ONNX stores them.
struct Forest {
  /// Numbered as TreeEnsemble numbers them.
  enum class Test : std::uint8_t { at_most, below, at_least, above, equal, unequal, member, leaf };

  struct Vote {
    Index target;
    double weight;
  };

  struct Place {
    Test test = Test::leaf;
    bool missing_passes = false;
    Index feature = 0;
    double threshold = 0;
    /// Positions in `places`.
    Index if_true = 0;
    Index if_false = 0;
    std::vector<double> members;
    std::vector<Vote> votes;
  };

  /// The votes of the leaf that a sample reaches. Throws Error if the tree is a circle or reads a missing feature.
  const std::vector<Vote>& votes_for(Index root, std::span<const double> sample) const;

  std::vector<Place> places;
  Shape roots;
};

/// TreeEnsemble's, which lists branches and leaves apart.
Forest forest_by_positions(const Call& call, Index targets);
/// That of the two older operators, whose nodes have ids. The attributes of their votes start with `prefix`.
Forest forest_by_ids(const Call& call, const std::string& prefix, Index targets);

}  // namespace whydiff::exact
