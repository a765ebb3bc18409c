#pragma once

#include <cstddef>
#include <vector>

#include "align/naming.h"
#include "core/fact.h"

namespace whydiff::align {

/// One side's names, and what each is matched with.
struct Side {
  static constexpr std::size_t kUnmatched = -1;

  Side(const Naming& naming, const Trim& trim);

  bool is_matched(std::size_t entry) const { return partners[entry] != kUnmatched; }
  const TensorEntry& entry(std::size_t i) const { return naming.source().entries[i]; }

  const Naming& naming;
  Trim trim;
  std::vector<Stem> stems;
  /// An entry of the other side for each of this one's.
  std::vector<std::size_t> partners;
};

/// Fills in the partners, and returns notes on what was inferred or is ambiguous.
Facts match_names(Side& reference, Side& target);

}  // namespace whydiff::align
