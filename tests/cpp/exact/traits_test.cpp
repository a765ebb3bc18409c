// What operators say of themselves is held against what they compute. conformance_test.cpp does so on ONNX's cases.

#include "exact/traits.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "exact/mistakes.h"
#include "exact/registry.h"
#include "support.h"

namespace whydiff::exact {
namespace {

using testing::ElementsAre;

Value ones(const Shape& shape) { return floats(Doubles(element_count(shape), 1), shape); }
Value bytes(const Shape& shape) { return ints(Ints(element_count(shape), 1), DType::u8, shape); }

Node node_with(const std::string& op_type, std::size_t inputs, const Attributes& attributes = {}) {
  return node_of(op_type, Names(inputs, "x"), {"y"}, attributes);
}

Node of_microsoft(const std::string& op_type) { return {"node", op_type, "com.microsoft", {"x"}, {"y"}}; }

struct Sum {
  std::string op_type;
  Values inputs;
  Attributes attributes;
  std::int64_t opset = 27;

  Value result() const { return run(op_type, inputs, attributes, opset); }
  double terms() const {
    std::vector<Tensor> tensors;
    for (const auto& input : inputs) tensors.push_back(input ? input->tensor : Tensor());
    return traits::terms_summed(node_with(op_type, inputs.size(), attributes), tensors, result().tensor.shape(), opset);
  }
};

Attributes equation(const std::string& text) { return {{"equation", text}}; }

TEST(TermsSummed, IsTheLargestResultOfSummingOnes) {
  const Attributes adding{{"reduction", "add"}};
  const std::vector<Sum> sums{
      {"MatMul", {ones({9, 2, 5}), ones({5, 7})}},
      {"Gemm", {ones({5, 9}), ones({5, 7})}, {{"transA", 1}}},
      {"MatMulInteger", {bytes({9, 5}), bytes({5, 7})}},
      {"Conv", {ones({1, 6, 8, 8}), ones({4, 3, 3, 2})}, {{"group", 2}}},
      {"ConvInteger", {bytes({1, 2, 8}), bytes({4, 2, 3})}},
      {"QLinearConv",
       {bytes({1, 2, 8}), ones({}), ints({0}, DType::u8, Shape{}), bytes({4, 2, 3}), ones({}),
        ints({0}, DType::u8, Shape{}), ones({}), ints({0}, DType::u8, Shape{})}},
      {"ConvTranspose", {ones({1, 6, 8, 8}), ones({6, 4, 5, 3})}, {{"group", 2}, {"strides", Ints{2, 1}}}},
      {"ConvTranspose", {ones({1, 2, 8}), ones({2, 1, 3})}, {{"dilations", Ints{2}}, {"strides", Ints{2}}}},
      {"Col2Im", {ones({1, 9, 16}), ints({9, 9}), ints({3, 3})}, {{"strides", Ints{2, 2}}}},
      {"Einsum", {ones({9, 2, 3}), ones({2, 3, 7})}, equation("ijk,jkl->il")},
      {"Einsum", {ones({9, 8, 2, 3}), ones({9, 8, 3, 7})}, equation("...ij, ...jk")},
      {"Einsum", {ones({4, 4})}, equation("ii")},
      {"Einsum", {ones({2, 3, 5, 7})}, equation("i...j->j")},
      {"Einsum", {ones({9}), ones({7})}, equation("i,j->ij")},
      {"Sum", {ones({9}), ones({9}), ones({1})}},
      {"ReduceSum", {ones({9, 2, 3}), ints({1, 2})}},
      {"CumSum", {ones({9, 4}), ints({-1}, DType::i64, Shape{})}},
      {"ScatterND", {ones({4, 9}), ints({3, 0, -1, 3, 1}, DType::i64, Shape{5, 1}), ones({5, 9})}, adding},
      {"ScatterND", {ones({2, 2}), ints({0, 1, 1, 0, 0, 1}, DType::i64, Shape{3, 2}), ones({3})}, adding},
      {"ScatterElements", {ones({4, 2}), ints({0, 0, 0, 1, -4, 2}, DType::i64, Shape{3, 2}), ones({3, 2})}, adding},
      {"ScatterElements",
       {ones({2, 4}), ints({0, 0, 1, 0, 2, 3}, DType::i64, Shape{2, 3}), ones({2, 3})},
       {{"reduction", "add"}, {"axis", 1}}},
  };
  for (const Sum& sum : sums) EXPECT_EQ(sum.terms(), std::ranges::max(doubles_of(sum.result()))) << sum.op_type;
}

TEST(TermsSummed, IsTheLengthOfASoftmaxsRow) {
  for (const Sum& sum : {Sum{"Softmax", {ones({9, 2, 4})}}, Sum{"Softmax", {ones({9, 2, 4})}, {{"axis", 1}}},
                         Sum{"Softmax", {ones({9, 2, 4})}, {}, 11}}) {
    EXPECT_EQ(sum.terms(), 1 / sum.result().tensor.at(0));
  }
}

TEST(TermsSummed, IsWhatAStatisticSpans) {
  const Value x = ones({2, 6, 5});
  const Value each = ones({6});
  EXPECT_EQ((Sum{"Mean", {x, x, x, x}}.terms()), 4);
  EXPECT_EQ((Sum{"LRN", {x}, {{"size", 3}}}.terms()), 3);
  EXPECT_EQ((Sum{"LayerNormalization", {x, ones({6, 5})}, {{"axis", 1}}}.terms()), 30);
  EXPECT_EQ((Sum{"InstanceNormalization", {x, each, each}}.terms()), 5);
  EXPECT_EQ((Sum{"GroupNormalization", {x, each, each}, {{"num_groups", 2}}}.terms()), 15);
  EXPECT_EQ((Sum{"BatchNormalization", {x, each, each, each, each}, {{"training_mode", 1}}}.terms()), 10);
  EXPECT_EQ((Sum{"BatchNormalization", {x, each, each, each, each}}.terms()), 0);
  EXPECT_EQ((Sum{"Attention", {ones({1, 2, 30, 4}), ones({1, 2, 7, 4}), ones({1, 2, 7, 4})}}.terms()), 7);
}

TEST(Traits, DescribeEachFunctionOfOneNumber) {
  const Doubles points{-2, -0.5, 0, 0.5, 2};
  Doubles turned = points;
  for (double& point : turned) point += 2 * std::numbers::pi;
  for (const Family family : {unary_operators(), activation_operators()}) {
    for (const Operator& row : family) {
      const std::string op_type(row.op_type);
      if (row.max_inputs == 2) continue;
      const Node node = node_with(op_type, 1);
      const Doubles results = doubles_of(run(op_type, {floats(points)}));
      const auto is_finite = [](double value) { return std::isfinite(value); };
      const auto is_same = [](double a, double b) { return std::abs(a - b) < 1e-9; };
      EXPECT_EQ(traits::has_limited_domain(node), !std::ranges::all_of(results, is_finite)) << op_type;
      EXPECT_EQ(traits::is_periodic(node),
                std::ranges::equal(results, doubles_of(run(op_type, {floats(turned)})), is_same))
          << op_type;
    }
  }
}

TEST(Traits, FollowAttributes) {
  const Model model = model_of();
  EXPECT_TRUE(traits::only_moves(node_with("ScatterND", 3)));
  EXPECT_TRUE(traits::is_exact(model, node_with("ScatterND", 3, {{"reduction", "max"}})));
  EXPECT_FALSE(traits::is_exact(model, node_with("ScatterND", 3, {{"reduction", "add"}})));
  EXPECT_TRUE(traits::has_steps(node_with("Cast", 1, {{"to", static_cast<std::int64_t>(DType::i32)}})));
  EXPECT_FALSE(traits::has_steps(node_with("Cast", 1, {{"to", static_cast<std::int64_t>(DType::f16)}})));
  EXPECT_TRUE(traits::has_steps(node_with("GridSample", 2, {{"mode", "nearest"}})));
  EXPECT_FALSE(traits::multiplies(node_with("Einsum", 1, equation("ij->ji"))));
  EXPECT_TRUE(traits::scales_channels(node_with("BatchNormalization", 5)));
  EXPECT_TRUE(traits::normalizes(node_with("BatchNormalization", 5, {{"training_mode", 1}})));
  EXPECT_TRUE(traits::may_draw_random_numbers(node_with("Dropout", 3)));
  EXPECT_FALSE(traits::may_draw_random_numbers(node_with("Dropout", 2)));
}

TEST(Traits, GiveAWeightsOutputChannels) {
  EXPECT_EQ(traits::output_channel_axis(node_with("MatMul", 2), 1, 3), 2);
  EXPECT_EQ(traits::output_channel_axis(node_with("MatMul", 2), 0, 3), 1);
  EXPECT_EQ(traits::output_channel_axis(node_with("MatMul", 2), 1, 1), std::nullopt);
  EXPECT_EQ(traits::output_channel_axis(node_with("Gemm", 3, {{"transB", 1}}), 1, 2), 0);
  EXPECT_EQ(traits::output_channel_axis(node_with("Gemm", 3), 2, 2), std::nullopt);
  EXPECT_EQ(traits::output_channel_axis(node_with("Conv", 2), 1, 4), 0);
  EXPECT_EQ(traits::output_channel_axis(node_with("QLinearConv", 8), 3, 4), 0);
  EXPECT_EQ(traits::output_channel_axis(node_with("ConvTranspose", 2), 1, 4), 1);
  EXPECT_EQ(traits::output_channel_axis(node_with("Einsum", 2, equation("bij,bkj->bik")), 1, 3), 1);
  EXPECT_EQ(traits::output_channel_axis(node_with("Einsum", 2, equation("...ij,...jk")), 1, 4), 3);
}

TEST(Traits, TellDomainsApart) {
  EXPECT_TRUE(traits::dequantizes(of_microsoft("DequantizeLinear")));
  EXPECT_EQ(traits::result_scale_input(of_microsoft("QLinearConcat")), 0);
  EXPECT_TRUE(traits::multiplies(of_microsoft("QGemm")));
  EXPECT_FALSE(has_operator(of_microsoft("BiasDropout")));
  EXPECT_FALSE(has_operator(node_with("ImageDecoder", 1)));
  // A vendor's operator of the same name is another one, of which the worst is assumed.
  const Node other = of_microsoft("Relu");
  EXPECT_FALSE(traits::is_exact(model_of(), other));
  EXPECT_TRUE(traits::has_absolute_error(other));
  EXPECT_GT(traits::terms_summed(other, {}, {}), 1000);
}

TEST(Mistakes, AreTheOtherValuesAndOperators) {
  std::vector<std::string> tried;
  for (const auto& [name, value] : traits::attribute_choices(node_with("Gelu", 1), 2))
    tried.push_back(name + "=" + std::get<std::string>(value));
  for (const Node& node : traits::lookalikes(node_with("Ceil", 1))) tried.push_back(node.op_type);
  EXPECT_THAT(tried, ElementsAre("approximate=none", "approximate=tanh", "Floor", "Round"));

  const Node sum = traits::without_input(node_of("Add", {"a", "b"}, {"y"}), 0);
  EXPECT_TRUE(traits::copies(sum));
  EXPECT_THAT(sum.inputs, ElementsAre("b"));
  EXPECT_THAT(traits::without_input(node_of("Conv", {"x", "w", "b"}, {"y"}), 2).inputs, ElementsAre("x", "w", ""));
}

}  // namespace
}  // namespace whydiff::exact
