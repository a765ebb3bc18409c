#include "core/tensor.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <bit>
#include <cmath>

#include "core/error.h"

namespace whydiff {
namespace {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();

struct HalfType {
  DType type;
  int fraction_bits;
  int bias;
  double (*widen)(std::uint16_t);
  std::uint16_t (*narrow)(double);

  int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }

  /// By the definition, with Inf's pattern read as the next power of two.
  double value_of(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr HalfType kF16{DType::f16, 10, 15, f16_to_double, double_to_f16};
constexpr HalfType kBf16{DType::bf16, 7, 127, bf16_to_double, double_to_bf16};

TEST(HalfTypes, EveryPatternWidensExactlyAndNarrowsBack) {
  for (const HalfType& half : {kF16, kBf16}) {
    for (int bits = 0; bits < 65536; ++bits) {
      const int size = bits & 0x7fff;
      const double value = half.widen(bits);
      if (size > half.infinity()) {
        ASSERT_TRUE(std::isnan(value) && std::isnan(half.widen(half.narrow(value)))) << bits;
        continue;
      }
      ASSERT_EQ(value, (bits == size ? 1 : -1) * (size == half.infinity() ? kInf : half.value_of(size))) << bits;
      ASSERT_EQ(half.narrow(value), bits);
    }
  }
}

TEST(HalfTypes, EveryTieRoundsToEvenAndItsNeighboursToTheNearer) {
  for (const HalfType& half : {kF16, kBf16}) {
    for (int below = 0; below < half.infinity(); ++below) {
      const double tie = (half.value_of(below) + half.value_of(below + 1)) / 2;
      ASSERT_EQ(half.narrow(std::nextafter(tie, 0)), below);
      ASSERT_EQ(half.narrow(std::nextafter(tie, kInf)), below + 1);
      ASSERT_EQ(round_to(half.type, -tie), -half.widen(below + below % 2));
    }
  }
}

TEST(Rounding, ToF32IsTheProcessors) {
  EXPECT_TRUE(rc::check([](std::uint64_t fraction) {
    const int exponent = *rc::gen::resize(100, rc::gen::inRange(-155, 131));
    const double value =
        std::ldexp(std::bit_cast<double>(0x3ff0000000000000 | fraction * 0x9e3779b97f4a7c15 >> 12), exponent);
    RC_ASSERT(round_to(DType::f32, value) == static_cast<float>(value));
  }));
}

Values through(DType type, const Values& values) {
  const Tensor wide = converted(Tensor::from_doubles(type, {std::ssize(values)}, values), DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

TEST(Conversion, TruncatesSaturatesAndWraps) {
  EXPECT_EQ(through(DType::i64, {-2.9, 2.9, NAN, kInf, -kInf}), (Values{-2, 2, 0, 0x1p63, -0x1p63}));
  EXPECT_EQ(through(DType::u64, {0x1.8p63, 1e30}), (Values{0x1.8p63, 0x1p64}));
  EXPECT_EQ(through(DType::u8, {257, -1}), (Values{1, 255}));
  EXPECT_EQ(through(DType::i4, {7, 8, -9}), (Values{7, -8, 7}));
  EXPECT_EQ(through(DType::u4, {15, 16}), (Values{15, 0}));
  EXPECT_EQ(through(DType::boolean, {0, -0.0, 0.1, NAN}), (Values{0, 0, 1, 1}));
}

TEST(Conversion, KeepsEveryBitBetweenIntegers) {
  const std::vector<std::int64_t> values(1000, INT64_MAX - 2);
  const Tensor tensor = Tensor::from_integers(DType::i64, {1000}, values);
  EXPECT_EQ(converted(tensor, DType::u64).values<std::uint64_t>()[999], INT64_MAX - 2);
}

TEST(Shapes, RefuseWhatCannotBeAddressed) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({3, 0}), 0);
  EXPECT_THROW(element_count({-1}), Error);
  EXPECT_THROW(element_count({0, INT64_MAX, 2}), Error);
  EXPECT_THROW(Tensor(DType::f32, {6}).reshaped({4}), Error);
}

TEST(Tensors, TransposeMovesEachElement) {
  Tensor tensor(DType::i16, {2, 3, 4});
  for (int i = 0; i < 24; ++i) tensor.writable<std::int16_t>()[i] = i;
  const Tensor moved = transposed(tensor, {2, 0, 1});
  ASSERT_EQ(moved.shape(), (Shape{4, 2, 3}));
  for (int i = 0; i < 24; ++i) {
    const Shape at = coordinates_of(i, moved.shape());
    EXPECT_EQ(moved.at(i), at[1] * 12 + at[2] * 4 + at[0]);
  }
  EXPECT_TRUE(identical(transposed(moved, {1, 2, 0}), tensor));
  EXPECT_FALSE(identical(moved.reshaped(tensor.shape()), tensor));
}

}  // namespace
}  // namespace whydiff
