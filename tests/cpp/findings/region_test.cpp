#include "findings/region.h"

#include <gtest/gtest.h>

#include <functional>

namespace whydiff {
namespace {

std::string where(const Shape& shape, bool (*flagged)(const Shape&)) {
  Mask mask(element_count(shape));
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = flagged(coordinates_of(i, shape));
  return region_of(mask, shape).where();
}

TEST(Region, NamesChannelsRowsAndBorders) {
  const Shape image{1, 4, 8, 8};
  EXPECT_EQ(where(image, [](const Shape& at) { return at[1] == 3; }), ", all in channel 3 (the last)");
  EXPECT_EQ(where(image, [](const Shape& at) { return at[2] == 1 || at[2] == 5; }), ", all in rows 1 and 5");
  EXPECT_EQ(where(image, [](const Shape& at) { return at[2] % 7 == 0 || at[3] % 7 == 0; }),
            ", all in the border, 1 wide");
  EXPECT_EQ(where(image, [](const Shape& at) { return (at[1] + at[2] + at[3]) % 2 == 0; }), "");
}

}  // namespace
}  // namespace whydiff
