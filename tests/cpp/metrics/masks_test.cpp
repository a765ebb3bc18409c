#include "metrics/masks.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace whydiff {
namespace {

constexpr double kLowest = std::numeric_limits<float>::lowest();

/// Two rows of four, with those values in the last place of each.
Tensor scores(double first, double second, double gain = 1) {
  return Tensor::from_doubles(DType::f32, {2, 4}, std::vector{gain, -2 * gain, 3.0, first, 2.0, 0.5, -gain, second});
}

bool is_excused(const Tensor& reference, const Tensor& target) {
  return differs_only_in_mask(*reader_of(reference), *reader_of(target), Requirement());
}

TEST(Masks, StayMasksAsToolchainsStoreThem) {
  for (const double mask : {-HUGE_VAL, kLowest, -1e9, -4294967295.0}) {
    for (const double stored : {-65504.0, -1e4, -HUGE_VAL}) {
      if (stored == mask) continue;
      EXPECT_TRUE(is_excused(scores(mask, mask), scores(stored, stored))) << mask << " as " << stored;
      EXPECT_FALSE(is_excused(scores(mask, mask), scores(stored, stored, 1.5))) << mask << " as " << stored;
    }
  }
}

TEST(Masks, AreNotExcusedIfLostOrMoved) {
  for (const double lost : {0.0, -100.0, 65504.0, HUGE_VAL, std::nan("")}) {
    EXPECT_FALSE(is_excused(scores(-1e9, -1e9), scores(-65504, lost))) << lost;
  }
  EXPECT_FALSE(is_excused(scores(-1e9, 1), scores(-65504, -65504)));
}

TEST(Masks, AreNotLargeActivations) {
  EXPECT_FALSE(is_excused(scores(-1e5, -1e5), scores(-65504, -65504)));
  EXPECT_FALSE(is_excused(scores(-2e9, -5e9), scores(-65504, -65504)));
  EXPECT_FALSE(is_excused(scores(-5e10, -5e10), scores(-2e10, -2e10)));
  EXPECT_FALSE(is_excused(scores(-1e9, -1e9, 4000), scores(-1e4, -1e4, 4000)));
}

TEST(Masks, MayBeOneValueThatPeopleWrite) {
  EXPECT_TRUE(is_excused(scores(-1e9, 1), scores(-65504, 1)));
  EXPECT_TRUE(is_excused(scores(kLowest, 1), scores(-65504, 1)));
  EXPECT_FALSE(is_excused(scores(-2e9, 1), scores(-65504, 1)));
}

TEST(Masks, MustNotFillARow) {
  const auto rows = [](double mask) {
    return Tensor::from_doubles(DType::f32, {2, 2}, std::vector{1.0, 2.0, mask, mask});
  };
  EXPECT_FALSE(is_excused(rows(-1e9), rows(-65504)));
}

TEST(Masks, HideNoErrorEvenIfBothSidesHoldThemAlike) {
  const Metrics rest = measure_without_masks(scores(-1e4, -1e4), scores(-9984, -9984, 2)).value_or(Metrics());
  EXPECT_EQ(rest.max_abs, 2);
  EXPECT_NEAR(rest.relative_l2, std::sqrt(6 / 19.25), 1e-6);
  EXPECT_EQ(rest.reference.min, -1e4);
}

TEST(Masks, AreNotACommonOffset) {
  const auto pair = [](double second) { return Tensor::from_doubles(DType::f32, {2}, std::vector{-2e4, second}); };
  EXPECT_EQ(measure_without_masks(pair(-20050), pair(-20000)).value_or(Metrics()).max_abs, 50);
}

}  // namespace
}  // namespace whydiff
