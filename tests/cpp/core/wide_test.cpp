#include "core/wide.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "core/name_patterns.h"

namespace whydiff {
namespace {

double narrow(const Wide& value) { return static_cast<double>(value); }

TEST(Wide, TellsNeighbouringIntegersApart) {
  constexpr auto kLeast = std::numeric_limits<std::int64_t>::min();
  constexpr auto kMost = std::numeric_limits<std::uint64_t>::max();
  EXPECT_EQ(narrow(Wide(kLeast + 1) - kLeast), 1);
  EXPECT_EQ(narrow(Wide(kMost - 3) - kMost), -3);
  EXPECT_LT(Wide(kMost - 1), Wide(kMost));
  EXPECT_EQ(narrow(Wide(kMost) * kMost / kMost - kMost), 0);
}

TEST(Wide, HoldsTheSquareOfAnyDouble) {
  std::mt19937_64 random(1);
  for (int exponent = -1074; exponent < 1020; ++exponent) {
    const double x = std::ldexp(1 + static_cast<double>(random() % 1000) / 1000, exponent);
    const Wide square = Wide(x) * x;
    EXPECT_EQ(narrow(square / x), x);
    EXPECT_DOUBLE_EQ(narrow(sqrt(square * 9 + Wide(4 * x) * (4 * x))), 5 * x);
    EXPECT_GT(square, 0);
    EXPECT_EQ(square > x, x > 1);
    EXPECT_EQ(narrow(square + 1), x * x + 1);
  }
}

TEST(Wide, KeepsInfinityAndNan) {
  const Wide huge = Wide(1e300) * 1e300;
  EXPECT_TRUE(huge.is_finite());
  EXPECT_LT(huge, Wide(HUGE_VAL));
  EXPECT_EQ(huge + HUGE_VAL, Wide(HUGE_VAL));
  EXPECT_EQ(narrow(huge / 0), HUGE_VAL);
  EXPECT_EQ(narrow(huge / HUGE_VAL), 0);
  EXPECT_TRUE((Wide(0) / 0).is_nan());
  EXPECT_FALSE(huge < Wide(NAN) || huge >= Wide(NAN));
}

TEST(NamePatterns, SortNumbersByValue) {
  for (const auto& [a, b] : {std::pair{"l9", "l10"}, {"l09", "l010"}, {"l01", "l1"}, {"l", "l0"}, {"1b", "2a"}}) {
    EXPECT_TRUE(precedes_naturally(a, b)) << a;
    EXPECT_FALSE(precedes_naturally(b, a) || precedes_naturally(a, a)) << a;
  }
}

TEST(NamePatterns, MatchAsAShellDoes) {
  for (const char* pattern : {"*", "a/*.0", "?/b*[0-3]", "*[!a]", R"(a/b\*c.0)", "*b*c*0*", "[]a]*"})
    EXPECT_TRUE(matches_pattern(pattern, "a/b*c.0")) << pattern;
  for (const char* pattern : {"", "a", "*[1-3]", "*[^0]", R"(\*)", "*c", "a/b*c.0?", "[a*"})
    EXPECT_FALSE(matches_pattern(pattern, "a/b*c.0")) << pattern;
}

}  // namespace
}  // namespace whydiff
