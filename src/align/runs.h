#pragma once

#include <utility>
#include <vector>

#include "core/fact.h"
#include "formats/tree.h"

namespace whydiff {

/// Tells the reference from the target in a folder or file that holds both, and notes how. Throws if it cannot.
std::pair<formats::Tree, formats::Tree> split_sides(const formats::Tree& both, Facts& notes);

/// The steps, ranks or samples that two sides share.
struct RunPairing {
  /// Positions among the reference's parts and the target's.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  Names unpaired_reference;
  Names unpaired_target;
};

/// The trees' runs must have been gathered. Throws if none can be paired.
RunPairing pair_runs(const formats::Tree& reference, const formats::Tree& target, Facts& notes);

}  // namespace whydiff
