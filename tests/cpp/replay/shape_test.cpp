#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "replay/lost_term.h"
#include "replay/precision.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

std::vector<double> normal(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> draw;
  std::vector<double> values(count);
  for (double& value : values) value = draw(random);
  return values;
}

TEST(Regression, FindsASlopeThatIsThereAndNoneByChance) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const std::vector<double> values = normal(1000, seed);
    std::vector<double> errors = normal(1000, seed + 100);
    EXPECT_LT(std::abs(Regression(values, errors).slope_on(values).significance()), kSignificant);
    for (std::size_t i = 0; i < errors.size(); ++i) errors[i] += 0.5 * values[i];
    Regression regression(values, errors);
    EXPECT_NEAR(regression.slope_on(values).value, 0.5, 0.2);
    EXPECT_GT(regression.slope_on(values).significance(), kSignificant);
    regression.set_aside(values);
    EXPECT_EQ(regression.slope_on(values).significance(), 0);
  }
}

TEST(Regression, CountsRepeatedValuesOnce) {
  EXPECT_EQ(Regression(std::vector<double>(500, 0.3), std::vector<double>(500, 1e-4)).count(), 1);
}

TEST(Sample, ReachesEveryColumn) {
  std::set<std::size_t> columns;
  for (const std::size_t place : spread_sample(std::size_t{4096} * 64, 4096)) columns.insert(place % 64);
  EXPECT_EQ(columns.size(), 64);
}

TEST(LostTerm, OfAProductStandsOutFromNoise) {
  const std::vector<double> column = normal(32, 1);
  const std::vector<double> row = normal(48, 2);
  std::vector<double> errors = normal(column.size() * row.size(), 3);
  EXPECT_TRUE(outer_products_in(errors, {32, 48}).empty());
  for (std::size_t i = 0; i < errors.size(); ++i) errors[i] = errors[i] / 100 + column[i / 48] * row[i % 48];
  EXPECT_NEAR(outer_products_in(errors, {32, 48}).at(0).values[50], column[1] * row[2], 0.02);
}

TEST(LostTerm, OfAReductionIsASlice) {
  std::vector<std::vector<double>> slices;
  visit_slices(Tensor::from_doubles(DType::f32, {2, 3}, std::vector<double>{1, 2, 3, 4, 5, 6}), 2,
               [&](std::span<const double> slice) { slices.emplace_back(slice.begin(), slice.end()); });
  EXPECT_EQ(slices, (std::vector<std::vector<double>>{{1, 4}, {2, 5}, {3, 6}}));
}

TEST(Grid, IsFoundFromFewLevelsAndNotInNoise) {
  std::vector<double> values{-100, -61, -7, 0, 13, 40, 41, 77, 90, 127};
  for (double& value : values) value *= 0.0371;
  EXPECT_NEAR(grid_of(Tensor::from_doubles(DType::f32, {10}, values)).value_or(Grid{}).step, 0.0371, 1e-6);
  EXPECT_FALSE(grid_of(Tensor::from_doubles(DType::f32, {40}, normal(40, 4))));
}

}  // namespace
}  // namespace whydiff
