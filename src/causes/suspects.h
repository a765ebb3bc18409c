#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Says which of a check's nodes to blame.
class Suspects {
 public:
  explicit Suspects(const ReplayedSide& replayed);

  /// Its nodes, without those that a healthy check went through too, as every layer does the making of a mask.
  NodeList in(const Check& check) const;
  /// A finding about those nodes and the check's tensor.
  Finding finding_at(const Check& check, Cause cause) const;

 private:
  const ReplayedSide& replayed_;
  /// For each node, the healthy checks that went through it.
  std::map<std::size_t, std::vector<const Check*>> cleared_by_;
};

}  // namespace whydiff
