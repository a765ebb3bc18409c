#include "core/loss.h"

#include <gtest/gtest.h>

#include <cmath>

namespace whydiff {
namespace {

Loss in_f16(double due, double got, double slack = 0) { return loss_of(due, got, format_of(DType::f16), slack); }

TEST(Range, EndsWhereRoundingGivesInf) {
  for (const double value : {65504.0, 65519.9, 65520.0, -65520.0, 1e9}) {
    EXPECT_EQ(range_of(value, format_of(DType::f16)) == Range::too_large, std::isinf(round_to(DType::f16, value)))
        << value;
  }
  EXPECT_EQ(range_of(6e-5, format_of(DType::f16)), Range::too_small);
  for (const double value : {0.0, 6.2e-5, HUGE_VAL, std::nan("")})
    EXPECT_EQ(range_of(value, format_of(DType::f16)), Range::fits);
}

TEST(Loss, OverflowNeedsATrueValueThatIsTooLarge) {
  EXPECT_EQ(in_f16(7e4, HUGE_VAL), Loss::overflow);
  EXPECT_EQ(in_f16(-7e4, -65504), Loss::overflow);
  EXPECT_EQ(in_f16(-7e4, 65504), Loss::none);
  EXPECT_EQ(in_f16(65400, HUGE_VAL), Loss::non_finite);
  EXPECT_EQ(in_f16(65400, HUGE_VAL, 200), Loss::overflow);
  EXPECT_EQ(in_f16(65600, 65504, 200), Loss::none);
}

TEST(Loss, UnderflowNeedsLostDigits) {
  EXPECT_EQ(in_f16(1e-9, 0), Loss::underflow);
  EXPECT_EQ(in_f16(3e-5, 0), Loss::underflow);
  EXPECT_EQ(in_f16(3e-5, round_to(DType::f16, 3e-5)), Loss::none);
  EXPECT_EQ(in_f16(1e-9, 1), Loss::none);
  EXPECT_EQ(in_f16(1e-3, 0), Loss::none);
}

TEST(Loss, TrueInfAndNanAreNoOverflow) {
  EXPECT_EQ(in_f16(-HUGE_VAL, -HUGE_VAL), Loss::none);
  EXPECT_EQ(in_f16(-HUGE_VAL, -65504), Loss::saturated_infinity);
  EXPECT_EQ(in_f16(-HUGE_VAL, 0), Loss::non_finite);
  EXPECT_EQ(in_f16(std::nan(""), 0), Loss::lost_nan);
}

}  // namespace
}  // namespace whydiff
