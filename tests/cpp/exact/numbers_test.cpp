// What happens to numbers: precision, overflow, NaN and storage.

#include <cmath>
#include <random>

#include "core/parallel.h"
#include "support.h"

namespace whydiff::exact {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;

/// The first integer that f64 cannot hold.
constexpr std::int64_t kBig = (std::int64_t{1} << 53) + 1;

Value cast(const Value& x, DType to) { return run("Cast", {x}, {{"to", static_cast<std::int64_t>(to)}}); }

Value random_f32(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  Tensor tensor(DType::f32, shape);
  for (float& element : tensor.writable<float>()) element = std::normal_distribution<float>()(random);
  return Value(tensor);
}

TEST(Integers, StayExactBeyond53Bits) {
  EXPECT_EQ(ints_of(run("Add", {ints({kBig}), ints({2})})), Ints{kBig + 2});
  EXPECT_EQ(ints_of(run("Div", {ints({3 * kBig}), ints({3})})), Ints{kBig});
  EXPECT_EQ(ints_of(run("Pow", {ints({3}), ints({39})})), Ints{4052555153018976267});
  EXPECT_EQ(ints_of(run("Equal", {ints({kBig}), ints({kBig - 1})})), Ints{0});
  EXPECT_EQ(ints_of(run("ArgMax", {ints({kBig - 1, kBig})})), Ints{1});
  EXPECT_EQ(ints_of(run("ReduceSum", {ints({kBig, 2})})), Ints{kBig + 2});
  EXPECT_EQ(ints_of(run("MatMul", {ints({kBig, 1}), ints({1, 2})})), Ints{kBig + 2});
  EXPECT_EQ(ints_of(run("Clip", {ints({INT64_MAX}), std::nullopt, ints({kBig})})), Ints{kBig});
  EXPECT_EQ(ints_of(run("Range", {ints({kBig}), ints({kBig + 3}), ints({2})})), (Ints{kBig, kBig + 2}));
  EXPECT_EQ(ints_of(run("Range", {ints({INT64_MIN}), ints({INT64_MAX}), ints({INT64_MAX})})),
            (Ints{INT64_MIN, -1, INT64_MAX - 1}));
}

TEST(Integers, Wrap) {
  EXPECT_EQ(ints_of(run("Add", {ints({127}, DType::i8), ints({1}, DType::i8)})), Ints{-128});
  EXPECT_EQ(ints_of(run("Sub", {ints({0}, DType::u8), ints({1}, DType::u8)})), Ints{255});
  EXPECT_EQ(ints_of(run("Mul", {ints({INT64_MAX}), ints({2})})), Ints{-2});
  EXPECT_EQ(ints_of(run("Abs", {ints({INT64_MIN})})), Ints{INT64_MIN});
  EXPECT_EQ(ints_of(run("Mod", {ints({INT64_MIN}), ints({-1})})), Ints{0});
  EXPECT_EQ(ints_of(cast(ints({200}), DType::i8)), Ints{-56});
}

TEST(Integers, TheTopBitOfU64IsNoSign) {
  const Value both = ints({-2, 5}, DType::u64);
  const Value two = ints({2}, DType::u64);
  EXPECT_EQ(ints_of(run("Greater", {both, two})), (Ints{1, 1}));
  EXPECT_EQ(ints_of(run("Div", {both, two})), (Ints{INT64_MAX, 2}));
  EXPECT_EQ(ints_of(run("Min", {both, two})), (Ints{2, 2}));
  EXPECT_EQ(ints_of(run("ReduceMax", {both})), Ints{-2});
  EXPECT_EQ(ints_of(run("ReduceMin", {ints({-2}, DType::u64)})), Ints{-2});
  EXPECT_EQ(ints_of(run("ArgMin", {both})), Ints{1});
  EXPECT_EQ(ints_of(run("Sign", {both})), (Ints{1, 1}));
}

TEST(Cast, RoundsOnlyWhenItNarrows) {
  const Value third = floats({1.0 / 3, 1e5});
  EXPECT_EQ(doubles_of(cast(third, DType::f32)), doubles_of(third));
  EXPECT_EQ(doubles_of(cast(third, DType::f64)), doubles_of(third));
  EXPECT_EQ(doubles_of(cast(third, DType::f16)), (Doubles{0.333251953125, kInfinity}));
  EXPECT_EQ(doubles_of(cast(Value(third.tensor, DType::f16), DType::bf16)), (Doubles{0.333984375, 99840}));
}

TEST(Cast, RoundsALargeIntegerOnce) {
  const std::int64_t just_above_tie = (std::int64_t{1} << 60) + (std::int64_t{1} << 36) + 1;
  EXPECT_EQ(doubles_of(cast(ints({just_above_tie}), DType::f32)), Doubles{0x1p60 + 0x1p37});
}

TEST(Floats, ThatBecomeSizesAgreeWithF32) {
  const Value seven = run("Mul", {floats({10}), floats({0.7F})});
  ASSERT_LT(seven.tensor.at(0), 7);
  EXPECT_EQ(doubles_of(run("Floor", {seven})), Doubles{7});
  EXPECT_EQ(ints_of(cast(seven, DType::i64)), Ints{7});
  EXPECT_EQ(doubles_of(run("Ceil", {run("Mul", {floats({10}), floats({0.3F})})})), Doubles{3});
  EXPECT_EQ(run("Resize", {floats(Doubles(10)), std::nullopt, floats({0.7F})}).tensor.shape(), Shape{7});
}

TEST(Floats, AreComputedInF64AndKeepTheirDeclaredType) {
  const Value x(Tensor::from_doubles(DType::f16, {1}, Doubles{1000}));
  const Value square = run("Mul", {x, x});
  EXPECT_EQ(square.type, DType::f16);
  EXPECT_EQ(square.tensor.dtype(), DType::f64);
  EXPECT_EQ(doubles_of(square), Doubles{1e6});
  EXPECT_EQ(doubles_of(run("Floor", {square})), Doubles{1e6});
}

TEST(Floats, AreMovedWithoutWidening) {
  const Value table = random_f32({3, 2}, 1);
  EXPECT_EQ(run("Gather", {table, ints({2})}).tensor.dtype(), DType::f32);
  EXPECT_EQ(run("Reshape", {table, ints({6})}).tensor.data(), table.tensor.data());
}

TEST(Floats, OfMixedStorageLoseNothing) {
  const Value weight(Tensor::from_doubles(DType::f32, {1}, Doubles{2}));
  const Value result = floats({0.1});
  EXPECT_EQ(doubles_of(run("Concat", {weight, result}, {{"axis", 0}})), (Doubles{2, 0.1}));
  EXPECT_EQ(doubles_of(run("Where", {ints({1, 0}, DType::boolean), weight, result})), (Doubles{2, 0.1}));
  EXPECT_EQ(doubles_of(run("Pad", {weight, ints({0, 1}), result})), (Doubles{2, 0.1}));
}

TEST(Floats, InputsAreNeverWrittenTo) {
  const Value x = floats({1, 2, 3, 4}, Shape{2, 2});
  for (const char* op_type : {"Softmax", "LpNormalization", "Det", "Relu"}) run(op_type, {x});
  run("CumSum", {x, ints({1})});
  run("LayerNormalization", {x, floats({1, 1})});
  run("ScatterElements", {x, ints({0}, DType::i64, Shape{1, 1}), floats({9}, Shape{1, 1})});
  EXPECT_EQ(doubles_of(x), (Doubles{1, 2, 3, 4}));
}

TEST(Floats, NaNPropagates) {
  const Value x = floats({1, kNotANumber, 2}, Shape{1, 1, 3});
  for (const char* op_type : {"Relu", "Sign", "Sigmoid", "Softplus", "HardSigmoid", "Elu", "Selu", "Celu", "Gelu"}) {
    EXPECT_THAT(doubles_of(run(op_type, {x}))[1], IsNan()) << op_type;
  }
  for (const char* op_type : {"ReduceMax", "ReduceMin", "ReduceLogSumExp", "GlobalMaxPool"}) {
    EXPECT_THAT(doubles_of(run(op_type, {x})), ElementsAre(IsNan())) << op_type;
  }
  EXPECT_THAT(doubles_of(run("Clip", {x, floats({0}), floats({1})})), ElementsAre(1, IsNan(), 1));
  EXPECT_THAT(doubles_of(run("Max", {floats({5}), x})), ElementsAre(5, IsNan(), 5));
  EXPECT_EQ(ints_of(run("GreaterOrEqual", {x, x})), (Ints{1, 0, 1}));
}

TEST(Floats, ExtremesNeitherOverflowNorCancel) {
  EXPECT_EQ(doubles_of(run("Softmax", {floats({1e4, 1e4, -kInfinity})})), (Doubles{0.5, 0.5, 0}));
  EXPECT_EQ(doubles_of(run("LogSoftmax", {floats({0, -1e4})})), (Doubles{0, -1e4}));
  EXPECT_EQ(doubles_of(run("Softplus", {floats({1e4, -100})})), (Doubles{1e4, std::exp(-100.0)}));
  EXPECT_EQ(doubles_of(run("ReduceLogSumExp", {floats({-kInfinity, -kInfinity})})), Doubles{-kInfinity});
  EXPECT_EQ(doubles_of(run("ReduceLogSumExp", {floats({kInfinity, 1})})), Doubles{kInfinity});
  EXPECT_THAT(doubles_of(run("Gelu", {floats({-10})})), ElementsAre(DoubleNear(-7.6198530241605e-23, 1e-35)));
  EXPECT_EQ(doubles_of(run("LayerNormalization", {floats({1e12 - 1, 1e12 + 1}), floats({1})}, {{"epsilon", 0.0}})),
            (Doubles{-1, 1}));
}

TEST(Quantization, DividesInThePrecisionOfTheScale) {
  // In f32 the quotient is the tie 3.5, which goes to 4. The true one is just below.
  ASSERT_LT(double{0.35F} / double{0.1F}, 3.5);
  EXPECT_EQ(ints_of(run("QuantizeLinear", {floats({0.35F}), floats({0.1F})})), Ints{4});
  EXPECT_EQ(ints_of(run("QuantizeLinear", {floats({0.35F}), floats({0.1F})}, {{"precision", 11}})), Ints{3});
  EXPECT_EQ(ints_of(run("QuantizeLinear", {floats({kInfinity, -kInfinity}), floats({1}), ints({1}, DType::i4)})),
            (Ints{7, -8}));
}

TEST(Products, AcrossTilesMatchThePlainSum) {
  constexpr int kRows = 259;
  constexpr int kDepth = 263;
  constexpr int kColumns = 197;
  const Value a = random_f32({kRows, kDepth}, 1);
  const Value b = random_f32({kDepth, kColumns}, 2);
  const Doubles left = doubles_of(a);
  const Doubles right = doubles_of(b);
  for (const int flips : {0, 1, 2, 3}) {
    const Value x = (flips & 1) != 0 ? run("Transpose", {a}) : a;
    const Value w = (flips & 2) != 0 ? run("Transpose", {b}) : b;
    const Doubles product = doubles_of(run("Gemm", {x, w}, {{"transA", flips & 1}, {"transB", flips / 2}}));
    for (int i = 0; i < kRows * kColumns; i += 23) {
      double sum = 0;
      for (int k = 0; k < kDepth; ++k) sum += left[i / kColumns * kDepth + k] * right[k * kColumns + i % kColumns];
      ASSERT_NEAR(product[i], sum, 1e-12) << flips << " at " << i;
    }
  }
}

TEST(Threads, DoNotChangeABit) {
  const Value image = random_f32({2, 32, 20, 20}, 1);
  const Value kernels = random_f32({32, 32, 3, 3}, 2);
  const Value matrix = random_f32({300, 300}, 3);
  const auto results = [&](int threads) {
    set_thread_count(threads);
    return std::vector{run("Conv", {image, kernels}), run("ConvTranspose", {image, kernels}),
                       run("MatMul", {matrix, matrix}), run("Softmax", {matrix})};
  };
  const std::vector<Value> alone = results(1);
  const std::vector<Value> together = results(5);
  set_thread_count(0);
  for (std::size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(identical(alone[i].tensor, together[i].tensor)) << i;
}

}  // namespace
}  // namespace whydiff::exact
