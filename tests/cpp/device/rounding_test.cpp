#include "device/rounding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace whydiff {
namespace {

using testing::ElementsAre;
using testing::IsNan;

std::vector<double> rounded(std::vector<double> values, Number number, const DeviceModel& device = {}) {
  round_values(values, number, device);
  return values;
}

TEST(Rounding, AgreesWithTheTypesOverTheirWholeRangeAndAtTies) {
  std::mt19937 random(1);
  for (const Number number : {Number::f32, Number::f16, Number::bf16, Number::f8e4m3fn, Number::f8e5m2}) {
    const FloatFormat& format = format_of(number);
    std::uniform_int_distribution exponent(std::ilogb(format.smallest_subnormal) - 3, std::ilogb(format.largest) + 3);
    for (int i = 0; i < 20000; ++i) {
      // Two digits more than the type has, so that a quarter of the values are ties.
      const double grid = i % 2 == 0 ? format.unit_roundoff / 2 : 0x1p-50;
      const double digits = std::round(std::uniform_real_distribution(-2.0, 2.0)(random) / grid) * grid;
      const double value = std::ldexp(digits, exponent(random));
      ASSERT_EQ(rounded({value}, number)[0], round_to(dtype_of(number), value)) << name_of(number) << " " << value;
    }
  }
}

TEST(Rounding, KeepsWhatIsNotANumber) {
  EXPECT_THAT(rounded({NAN, HUGE_VAL, -HUGE_VAL}, Number::f16), ElementsAre(IsNan(), HUGE_VAL, -HUGE_VAL));
  EXPECT_THAT(rounded({NAN, HUGE_VAL, 127}, Number::i8), ElementsAre(IsNan(), HUGE_VAL, 127));
  EXPECT_TRUE(std::signbit(rounded({-1e-30}, Number::f16)[0]));
}

TEST(Rounding, FollowsTheDevicesHabits) {
  EXPECT_THAT(rounded({2049, 2051, -2051.9, 4095.9, 0x1.fp-24}, Number::f16, {.rounding = Rounding::toward_zero}),
              ElementsAre(2048, 2050, -2050, 4094, 0x1p-24));
  EXPECT_THAT(rounded({0x1p-14, 0x1.fp-15}, Number::f16, {.subnormals = Subnormals::flushed}), ElementsAre(0x1p-14, 0));
  EXPECT_THAT(rounded({65520, -1e300, HUGE_VAL, NAN}, Number::f16, {.overflow = Overflow::saturates}),
              ElementsAre(65504, -65504, 65504, IsNan()));
  EXPECT_THAT(rounded({2049, 2051, 0x1.0021p100}, Number::tf32), ElementsAre(2048, 2052, 0x1.004p100));
  EXPECT_THAT(rounded({-254, 2.9, 3.1}, Number::i8), ElementsAre(-254, 2, 4));
}

TEST(Sums, FollowTheAccumulatorAndItsOrder) {
  const auto rounds = [](const DeviceModel& device) {
    const exact::Sums sums = sums_of(device);
    return std::pair(static_cast<bool>(sums.partials), static_cast<bool>(sums.totals));
  };
  EXPECT_EQ(rounds({.storage = Number::f16}), std::pair(false, false));
  EXPECT_EQ(rounds({.accumulator = Number::f16}), std::pair(true, true));
  EXPECT_EQ(rounds({.accumulator = Number::f16, .order = SumOrder::pairwise}), std::pair(false, true));
  EXPECT_EQ(rounds({.order = SumOrder::sequential}), std::pair(true, false));
}

TEST(Sums, GiveEachBlockOfIntegerOperandsItsOwnScale) {
  std::vector<double> factors(33, 0.25);
  factors[0] = 127;
  sums_of({.operands = Number::i8}).operands(factors);
  EXPECT_EQ(factors[31], 0);
  EXPECT_DOUBLE_EQ(factors[32], 0.25);
}

}  // namespace
}  // namespace whydiff
