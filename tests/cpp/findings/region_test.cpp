#include "findings/region.h"

#include <gtest/gtest.h>

namespace whydiff {
namespace {

Location locate(bool (*flagged)(const Shape&)) {
  const Shape image{1, 4, 8, 8};
  Mask mask(element_count(image));
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = flagged(coordinates_of(i, image));
  return region_of(mask, image).location();
}

/// Each axis, followed by the ends of its spans.
Shape spans_of(const Location& location) {
  Shape numbers;
  for (const Location::Axis& axis : location.axes) {
    numbers.push_back(axis.axis);
    for (const auto [first, last] : axis.spans) numbers.insert(numbers.end(), {first, last});
  }
  return numbers;
}

TEST(Region, FindsChannelsAndRows) {
  const Location channel = locate([](const Shape& at) { return at[1] == 3; });
  EXPECT_EQ(std::pair(channel.count, channel.total), std::pair(64L, 256L));
  ASSERT_EQ(spans_of(channel), (Shape{1, 3, 3}));
  EXPECT_TRUE(channel.axes[0].reaches_end);
  EXPECT_EQ(spans_of(locate([](const Shape& at) { return at[2] == 1 || at[2] == 5; })), (Shape{2, 1, 1, 5, 5}));
}

TEST(Region, FindsABorder) {
  const Location border = locate([](const Shape& at) { return at[2] % 7 == 0 || at[3] % 7 == 0; });
  EXPECT_EQ(border.border, 1);
  EXPECT_TRUE(border.axes.empty());
}

TEST(Region, FindsNoPatternInAChequerboard) {
  EXPECT_TRUE(locate([](const Shape& at) { return (at[1] + at[2] + at[3]) % 2 == 0; }).is_scattered());
}

}  // namespace
}  // namespace whydiff
