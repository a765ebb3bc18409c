// Hooks::sums, against plain loops.

#include <algorithm>
#include <cmath>
#include <random>

#include "support.h"

namespace whydiff::exact {
namespace {

using testing::Each;
using testing::ElementsAre;

double f16(double x) { return round_to(DType::f16, x); }
double bf16(double x) { return round_to(DType::bf16, x); }
void to_f16(std::span<double> values) { std::ranges::transform(values, values.begin(), f16); }
void to_bf16(std::span<double> values) { std::ranges::transform(values, values.begin(), bf16); }

Value noise(const Shape& shape, unsigned seed = 0) {
  std::mt19937 random(seed + element_count(shape));
  Doubles values(element_count(shape));
  for (double& value : values) value = std::uniform_real_distribution(0.1, 1.0)(random);
  return floats(values, shape);
}

Value bytes(const Shape& shape, DType type) {
  std::mt19937 random(element_count(shape));
  Ints values(element_count(shape));
  for (std::int64_t& value : values) value = static_cast<std::int64_t>(random() % 256) - (type == DType::i8 ? 128 : 0);
  return ints(values, type, shape);
}

struct Use {
  std::string op_type;
  std::vector<Value> inputs;
  Attributes attributes;

  Doubles with(const Sums& sums) const {
    Names names;
    std::map<std::string, Value> values;
    for (const Value& input : inputs) values[names.emplace_back(std::to_string(names.size()))] = input;
    return doubles_of(run_node(model_of(), node_of(op_type, names, {"y"}, attributes), values, {.sums = sums})[0]);
  }
};

TEST(Sums, ProductsRoundTheirOperandsAndEachPartialSum) {
  // More than one tile each way.
  const std::int64_t rows = 260;
  const std::int64_t depth = 7;
  const std::int64_t columns = 200;
  const Use product{"MatMul", {noise({rows, depth}), noise({depth, columns})}};
  const Doubles a = doubles_of(product.inputs[0]);
  const Doubles b = doubles_of(product.inputs[1]);
  Doubles sequential(rows * columns);
  Doubles wide(rows * columns);
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const double term = bf16(a[i / columns * depth + k]) * bf16(b[k * columns + i % columns]);
      sequential[i] = f16(sequential[i] + term);
      wide[i] += term;
    }
  }
  EXPECT_EQ(product.with({.operands = to_bf16, .partials = to_f16}), sequential);
  EXPECT_EQ(product.with({.operands = to_bf16}), wide);
  to_f16(wide);
  EXPECT_EQ(product.with({.operands = to_bf16, .totals = to_f16}), wide);
}

TEST(Sums, OperandsComeAlongTheSummedAxis) {
  const Sums keeps_first{.operands = [](std::span<double> side) { std::ranges::fill(side.subspan(1), 0); }};
  const Value a = floats({1, 2, 3, 4}, Shape{2, 2});
  const Value b = floats({5, 6, 7, 8}, Shape{2, 2});
  EXPECT_THAT((Use{"MatMul", {a, b}}.with(keeps_first)), ElementsAre(5, 6, 15, 18));
  EXPECT_THAT((Use{"Gemm", {a, b}, {{"transA", 1}, {"transB", 1}}}.with(keeps_first)), ElementsAre(5, 7, 10, 14));
  EXPECT_THAT((Use{"Einsum", {a}, {{"equation", "ij->i"}}}.with(keeps_first)), ElementsAre(3, 7));
}

TEST(Sums, AMeanStallsOrOverflowsBeforeItDivides) {
  const Use mean{"ReduceMean", {floats(Doubles(32768, 4))}};
  EXPECT_THAT(mean.with({.partials = to_f16}), ElementsAre(8192.0 / 32768));
  EXPECT_THAT(mean.with({.totals = to_f16}), ElementsAre(kInfinity));
  EXPECT_THAT(mean.with({.partials = to_f16, .totals = to_f16}), ElementsAre(kInfinity));
  const Use fitting{"ReduceMean", {floats(Doubles(4096, 1))}};
  EXPECT_THAT(fitting.with({.totals = to_f16}), ElementsAre(1));
  EXPECT_THAT(fitting.with({.partials = to_f16, .totals = to_f16}), ElementsAre(0.5));
}

TEST(Sums, RunningTotalsAndScattersRoundAtEachTerm) {
  const Sums narrow{.partials = to_f16, .totals = to_f16};
  EXPECT_THAT((Use{"CumSum", {floats({2048, 1, 1, 2}), ints({0})}}.with(narrow)), ElementsAre(2048, 2048, 2048, 2050));
  EXPECT_THAT((Use{"Sum", {floats({2048}), floats({1, 2}), floats({1, 2})}}.with(narrow)), ElementsAre(2048, 2052));
  const Use scatter{"ScatterElements", {floats({2048, 1e6}), ints({0, 0}), floats({1, 1})}, {{"reduction", "add"}}};
  EXPECT_THAT(scatter.with(narrow), ElementsAre(2048, 1e6));
}

std::vector<Use> products() {
  const Value image = noise({1, 2, 4, 4});
  return {
      {"Attention", {image, image, image}},
      {"CausalConvWithState", {noise({1, 2, 5}), noise({2, 1, 3})}},
      {"Conv", {image, noise({2, 2, 3, 3})}},
      {"ConvTranspose", {image, noise({2, 2, 3, 3})}},
      {"DeformConv", {image, noise({2, 2, 2, 2}), noise({1, 8, 3, 3})}},
      {"Einsum", {image, image}, {{"equation", "abij,abjk->abik"}}},
      {"GRU", {noise({2, 1, 3}), noise({1, 6, 3}), noise({1, 6, 2})}},
      {"Gemm", {noise({2, 3}), noise({3, 4})}},
      {"LSTM", {noise({2, 1, 3}), noise({1, 8, 3}), noise({1, 8, 2})}},
      {"LinearAttention",
       {noise({1, 2, 4}), noise({1, 2, 4}), noise({1, 2, 4})},
       {{"q_num_heads", 1}, {"kv_num_heads", 1}, {"update_rule", "linear"}}},
      {"MatMul", {image, image}},
      {"RNN", {noise({2, 1, 3}), noise({1, 2, 3}), noise({1, 2, 2})}},
  };
}

std::vector<Use> plain_sums() {
  const Value image = noise({1, 2, 4, 4});
  const Value two = noise({2});
  const Attributes window{{"kernel_shape", Ints{2, 2}}};
  std::vector<Use> uses{
      {"AffineGrid", {noise({1, 2, 3}), ints({1, 1, 2, 2})}},
      {"AveragePool", {image}, window},
      {"BatchNormalization", {image, two, two, two, two}, {{"training_mode", 1}}},
      {"Col2Im", {noise({1, 4, 4}), ints({3, 3}), ints({2, 2})}},
      {"CumSum", {image, ints({3})}},
      {"DFT", {noise({1, 4, 1})}},
      {"GridSample", {image, noise({1, 2, 2, 2})}},
      {"GroupNormalization", {image, two, two}, {{"num_groups", 1}}},
      {"InstanceNormalization", {image, two, two}},
      {"LRN", {image}, {{"size", 3}, {"alpha", 1.0}}},
      {"LayerNormalization", {image, noise({4})}},
      {"LpPool", {image}, window},
      {"Mean", {image, image, image}},
      {"NegativeLogLikelihoodLoss", {noise({2, 3}), ints({0, 2})}},
      {"RMSNormalization", {image, noise({4})}},
      {"Resize", {image, floats({}), floats({1, 1, 2, 2})}, {{"mode", "linear"}}},
      {"RoiAlign", {image, floats({0, 0, 3, 3}, Shape{1, 4}), ints({0})}},
      {"ScatterND", {two, ints({0, 0}, DType::i64, Shape{2, 1}), two}, {{"reduction", "add"}}},
      {"SoftmaxCrossEntropyLoss", {noise({2, 3}), ints({0, 2})}},
      {"Sum", {image, image, image}},
  };
  for (const char* op_type :
       {"GlobalAveragePool", "GlobalLpPool", "LogSoftmax", "LpNormalization", "MeanVarianceNormalization", "ReduceL1",
        "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSum", "ReduceSumSquare", "Softmax"}) {
    uses.push_back({op_type, {image}});
  }
  return uses;
}

double distance(const Doubles& a, const Doubles& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]) / (1 + std::abs(a[i])));
  return largest;
}

void expect_rounding(const Use& use, const Sums& sums) {
  const double error = distance(use.with({}), use.with(sums));
  EXPECT_GT(error, 1e-6) << use.op_type;
  EXPECT_LT(error, 0.05) << use.op_type;
}

TEST(Sums, ReachEveryOperatorThatMultipliesOrSums) {
  for (const Use& use : products()) expect_rounding(use, {.operands = to_bf16});
  for (const Use& use : plain_sums()) EXPECT_EQ(use.with({.operands = to_bf16}), use.with({})) << use.op_type;
  for (const std::vector<Use>& uses : {products(), plain_sums()}) {
    for (const Use& use : uses) {
      expect_rounding(use, {.partials = to_bf16});
      expect_rounding(use, {.totals = to_bf16});
      EXPECT_LT(distance(use.with({}), use.with({.partials = [](std::span<double>) {}})), 1e-14) << use.op_type;
      EXPECT_EQ(use.with({.saturates_pairs = true}), use.with({})) << use.op_type;
    }
  }
}

TEST(Sums, PairsOfRawBytesSaturate) {
  const Use product{"MatMulInteger",
                    {bytes({3, 9}, DType::u8), bytes({9, 40}, DType::i8), ints({7}, DType::u8), ints({-2}, DType::i8)}};
  const Doubles a = doubles_of(product.inputs[0]);
  const Doubles b = doubles_of(product.inputs[1]);
  Doubles expected = product.with({});
  for (int i = 0; i < 3 * 40; ++i) {
    for (int k = 0; k < 8; k += 2) {
      const double pair = a[i / 40 * 9 + k] * b[k * 40 + i % 40] + a[i / 40 * 9 + k + 1] * b[(k + 1) * 40 + i % 40];
      expected[i] += std::clamp(pair, -32768.0, 32767.0) - pair;
    }
  }
  EXPECT_NE(product.with({}), expected);
  EXPECT_EQ(product.with({.saturates_pairs = true}), expected);
  EXPECT_EQ(product.with({.operands = to_bf16, .partials = to_bf16, .totals = to_bf16}), product.with({}));
  const Use both_unsigned{"MatMulInteger", {bytes({3, 9}, DType::u8), bytes({9, 40}, DType::u8)}};
  EXPECT_EQ(both_unsigned.with({.saturates_pairs = true}), both_unsigned.with({}));
}

TEST(Sums, AConvolutionPairsItsChannelsAndPadsWithTheZeroPoint) {
  const Sums saturating{.saturates_pairs = true};
  const Value image = ints(Ints(4, 255), DType::u8, Shape{1, 2, 1, 2});
  const auto convolved = [&](const Ints& weights) {
    return Use{"ConvInteger", {image, ints(weights, DType::i8, Shape{1, 2, 1, 2})}}.with(saturating);
  };
  EXPECT_THAT(convolved({127, 0, 127, 0}), ElementsAre(32767));
  EXPECT_THAT(convolved({127, 127, 0, 0}), ElementsAre(2 * 255 * 127));
  const Use padded{"ConvInteger",
                   {image, ints({127, 127}, DType::i8, Shape{1, 2, 1, 1}), ints({255}, DType::u8)},
                   {{"pads", Ints{1, 1, 1, 1}}}};
  EXPECT_THAT(padded.with(saturating), Each(32767 - 2 * 255 * 127));
  const Use depthwise{"ConvInteger", {image, ints(Ints(4, 127), DType::i8, Shape{2, 1, 1, 2})}, {{"group", 2}}};
  EXPECT_THAT(depthwise.with(saturating), Each(2 * 255 * 127));
}

TEST(Sums, AProductOfDequantizedFactorsSaturatesAsTheIntegerOneDoes) {
  struct Case {
    Use integers;
    std::string op_type;
    std::int64_t channel_axis;
    /// Of the result.
    std::size_t channel_length;
  };
  const Value zero = ints({7}, DType::u8);
  const Use product{"MatMulInteger", {bytes({30, 64}, DType::u8), bytes({64, 2}, DType::i8), zero}};
  const Use convolution{"ConvInteger",
                        {bytes({1, 4, 3, 3}, DType::u8), bytes({2, 4, 3, 3}, DType::i8), zero},
                        {{"pads", Ints{1, 1, 1, 1}}}};
  const Sums saturating{.saturates_pairs = true};
  for (const auto& [integers, op_type, axis, length] :
       {Case{product, "MatMul", 1, 1}, {product, "Gemm", 1, 1}, {convolution, "Conv", 0, 9}}) {
    Model model = model_of();
    model.graph.nodes = {node_of("DequantizeLinear", {"xq", "step", "zero"}, {"x"}),
                         node_of("DequantizeLinear", {"wq", "steps"}, {"w"}, {{"axis", axis}})};
    std::map<std::string, Value> values{{"xq", integers.inputs[0]},
                                        {"wq", integers.inputs[1]},
                                        {"zero", zero},
                                        {"step", floats({0.5})},
                                        {"steps", floats({2, 8})}};
    for (const Node& node : model.graph.nodes) values[node.outputs[0]] = run_node(model, node, values)[0];
    values.erase("xq");
    Doubles expected = integers.with(saturating);
    EXPECT_NE(expected, integers.with({})) << op_type;
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] *= i / length % 2 == 0 ? 1 : 4;
    const Node node = node_of(op_type, {"x", "w"}, {"y"}, integers.attributes);
    EXPECT_EQ(doubles_of(run_node(model, node, values, {.sums = saturating})[0]), expected) << op_type;
  }
}

}  // namespace
}  // namespace whydiff::exact
