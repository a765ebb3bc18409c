#include "causes/search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace whydiff {
namespace {

TEST(MinimalSubset, FindsExactlyTheNeededItemsInFewTests) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    Names items;
    for (int i = 0; i < 256; ++i) items.push_back(std::to_string(i));
    Names needed;
    std::ranges::sample(items, std::back_inserter(needed), 1 + trial % 3, random);
    std::size_t tests = 0;
    const auto holds = [&](const Names& subset) {
      ++tests;
      return std::ranges::all_of(needed,
                                 [&](const std::string& item) { return std::ranges::count(subset, item) == 1; });
    };
    EXPECT_EQ(minimal_subset(items, holds), needed);
    EXPECT_LE(tests, 16 * needed.size());
  }
}

}  // namespace
}  // namespace whydiff
