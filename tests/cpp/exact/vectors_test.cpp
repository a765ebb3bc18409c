// The vector code, on each instruction set that this processor has, against plain loops and the C library.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "core/parallel.h"
#include "exact/curves.h"
#include "exact/elementwise.h"
#include "exact/product.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

class WithVectors : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    set_thread_count(0);
  }
};

INSTANTIATE_TEST_SUITE_P(Exact, WithVectors, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return std::string(hwy::TargetName(target.param)); });

/// Small whole numbers have exact sums in any order.
Tensor whole_numbers(DType type, const Shape& shape, std::mt19937& random) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = static_cast<double>(random() % 15) - 7;
  return Tensor::from_doubles(type, shape, values);
}

TEST_P(WithVectors, MultipliesMatricesOfAnyTypeSizeAndOrder) {
  std::mt19937 random(1);
  constexpr std::array kTypes{DType::f64, DType::f32, DType::f16, DType::bf16, DType::i8};
  for (const auto [rows, depth, columns] : std::vector<std::array<Index, 3>>{
           {1, 1, 1}, {3, 0, 2}, {13, 9, 49}, {8, 257, 24}, {5, 40, 200}, {70, 3, 17}, {2, 300, 9}, {137, 5, 41}}) {
    for (int order = 0; order < 4; ++order) {
      const Tensor a = whole_numbers(kTypes[random() % kTypes.size()], {rows, depth}, random);
      const Tensor b = whole_numbers(kTypes[random() % kTypes.size()], {depth, columns}, random);
      const Tensor turned_a = transposed(a, {1, 0});
      const Tensor turned_b = transposed(b, {1, 0});
      std::vector<double> due(rows * (columns + 1), -99);
      std::vector<double> got = due;
      const Reals x(a);
      const Reals y(b);
      for (Index i = 0; i < rows * columns; ++i) {
        double& sum = due[i + i / columns] = 0;
        for (Index k = 0; k < depth; ++k) sum += x[i / columns * depth + k] * y[k * columns + i % columns];
      }
      multiply(order % 2 == 0 ? Matrix(a, 0, rows, depth) : Matrix(turned_a, 0, depth, rows).transposed(),
               order < 2 ? Matrix(b, 0, depth, columns) : Matrix(turned_b, 0, columns, depth).transposed(), got.data(),
               columns + 1, {});
      EXPECT_EQ(got, due) << rows << "x" << depth << "x" << columns << " in order " << order;
    }
  }
}

TEST_P(WithVectors, GivesAProductThatDoesNotDependOnTheThreads) {
  std::mt19937 random(2);
  Reals a = Reals::uninitialized({260, 260});
  for (double& value : a) value = std::normal_distribution()(random);
  const auto square_on = [&](int threads) {
    set_thread_count(threads);
    return matrix_product(a.tensor(), a.tensor(), DType::f64, multiplier({}));
  };
  EXPECT_TRUE(identical(square_on(1), square_on(5)));
}

TEST_P(WithVectors, KeepsInfAndNanOfHalfPrecisionFactors) {
  std::vector<double> values(16, 1);
  values[2] = kInf;
  values[9] = NAN;
  const Tensor a = Tensor::from_doubles(DType::f16, {2, 8}, values);
  const Tensor product = matrix_product(a, a.reshaped({8, 2}), DType::f64, multiplier({}));
  EXPECT_EQ(product.at(0), kInf);
  EXPECT_TRUE(std::isnan(product.at(1)));
}

void expect_curve(Curve curve, double (*plain)(double), double reach) {
  std::vector<double> arguments{0,      -0.0,   kInf,   -kInf,  NAN,    1e300, -1e300,
                                1e-300, 5e-324, 709.78, 709.79, -745.1, -745.2};
  std::mt19937 random(3);
  for (int i = 0; i < 4000; ++i)
    arguments.push_back(std::uniform_real_distribution(-reach, reach)(random) * (i % 4 == 0 ? std::exp2(-i % 40) : 1));
  std::vector<double> values = arguments;
  curve(values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double due = plain(arguments[i]);
    if (std::isnan(due) || std::isinf(due) || due == 0) {
      ASSERT_EQ(std::to_string(std::isnan(due) ? std::abs(values[i]) : values[i]),
                std::to_string(std::isnan(due) ? NAN : due))
          << "at " << arguments[i];
    } else {
      ASSERT_NEAR(values[i], due, 1e-15 * std::abs(due) + 1e-323) << "at " << arguments[i];
    }
  }
}

TEST_P(WithVectors, HasCurvesAsGoodAsTheLibrarys) {
  expect_curve(curves().exp, std::exp, 750);
  expect_curve(curves().exp, std::exp, 3);
  expect_curve(curves().erf, std::erf, 7);
  expect_curve(curves().erfc, std::erfc, 9);
  expect_curve(curves().tanh, std::tanh, 25);
  expect_curve(curves().sigmoid, sigmoid, 50);
}

TEST_P(WithVectors, FindsAMaximumOrNanInAnyPlace) {
  for (std::size_t place = 0; place < 21; ++place) {
    std::vector<double> values(21, -kInf);
    EXPECT_EQ(maximum_of(values), -kInf);
    values[place] = -3;
    EXPECT_EQ(maximum_of(values), -3);
    values[20 - place] = NAN;
    EXPECT_TRUE(std::isnan(maximum_of(values)));
  }
}

TEST(Broadcasting, ReadsInBlocksWhatACopyWouldHold) {
  std::mt19937 random(4);
  const Shape shape{3, 5, 7, 23};
  for (int kept = 0; kept < 16; ++kept) {
    Shape own = shape;
    for (int axis = 0; axis < 4; ++axis) own[axis] = (kept >> axis) % 2 == 1 ? own[axis] : 1;
    const Tensor tensor = whole_numbers(DType::f32, own, random);
    EXPECT_TRUE(identical(combined<double>(Tensor(DType::f16, shape), tensor, std::plus()).tensor(),
                          converted(broadcast_to(tensor, shape), DType::f64)))
        << shape_text(own);
  }
}

}  // namespace
}  // namespace whydiff::exact
