#pragma once

#include "findings/fix_results.h"

namespace whydiff {

/// The samples that a repair is fitted to, and those that only check it, by their positions.
struct Split {
  std::vector<std::size_t> fitted;
  std::vector<std::size_t> held_back;

  SampleCounts counts() const { return {std::ssize(fitted), std::ssize(held_back)}; }
};

/// To try in turn while those that are held back fail: with one quarter of them, with another, and with none.
std::vector<Split> splits_of(std::size_t samples);

}  // namespace whydiff
