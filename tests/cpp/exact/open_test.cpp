// Each legal answer where the specification leaves it open, worked out by hand.

#include "support.h"

namespace whydiff::exact {
namespace {

using namespace std::string_literals;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

Value with_answer(std::size_t answer, const std::string& op_type, const Values& inputs,
                  const Attributes& attributes = {}, std::int64_t opset = 27) {
  Names names;
  std::map<std::string, Value> values;
  for (const std::optional<Value>& input : inputs) {
    names.push_back(input ? std::to_string(names.size()) : "");
    if (input) values[names.back()] = *input;
  }
  const Hooks hooks{.on_open = [=](const Node& /*node*/, const OpenPoint& /*point*/) { return answer; }};
  return run_node(model_of(opset), node_of(op_type, names, {"y"}, attributes), values, hooks)[0];
}

TEST(OpenPoints, CornersAtAFractionalLength) {
  const Attributes by_corners{{"mode", "linear"s}, {"coordinate_transformation_mode", "align_corners"s}};
  const Values inputs{floats({0, 3, 6, 9, 12}), std::nullopt, floats({0.5})};
  EXPECT_EQ(doubles_of(with_answer(0, "Resize", inputs, by_corners)), (Doubles{0, 12}));
  EXPECT_THAT(doubles_of(with_answer(1, "Resize", inputs, by_corners)), Pointwise(DoubleNear(1e-12), Doubles{0, 8}));
}

TEST(OpenPoints, InfInAClip) {
  const Values inputs{floats({kInfinity, -1}), floats({0})};
  EXPECT_EQ(doubles_of(with_answer(0, "Clip", inputs)), (Doubles{kInfinity, 0}));
  EXPECT_EQ(doubles_of(with_answer(1, "Clip", inputs)), (Doubles{std::numeric_limits<float>::max(), 0}));
}

TEST(OpenPoints, TheLengthOfARange) {
  const Values inputs{floats({0}), floats({0.3F}), floats({0.1F})};
  EXPECT_EQ(with_answer(1, "Range", inputs).tensor.size(), 3);
  EXPECT_EQ(with_answer(2, "Range", inputs).tensor.size(), 4);
}

TEST(OpenPoints, TheMeanOfIntegers) {
  const Values inputs{ints({-1, -2, -2, 1, 2, 2}, DType::i32, Shape{2, 3}), ints({1})};
  EXPECT_EQ(ints_of(with_answer(0, "ReduceMean", inputs)), (Ints{-1, 1}));
  EXPECT_EQ(ints_of(with_answer(1, "ReduceMean", inputs)), (Ints{-2, 2}));
  EXPECT_EQ(ints_of(with_answer(2, "ReduceMean", inputs)), (Ints{-2, 1}));
}

TEST(OpenPoints, TheLargestInARegion) {
  const Values inputs{floats({1, 2, 3, 4}, Shape{1, 1, 2, 2}), floats({0, 0, 1, 1}, Shape{1, 4}), ints({0})};
  const Attributes one_sample{{"mode", "max"s}, {"sampling_ratio", 1}};
  EXPECT_THAT(doubles_of(with_answer(0, "RoiAlign", inputs, one_sample, 10)), ElementsAre(1));
  EXPECT_THAT(doubles_of(with_answer(1, "RoiAlign", inputs, one_sample, 10)), ElementsAre(2.5));
}

TEST(OpenPoints, AScoreThatEqualsTheThreshold) {
  const Values inputs{floats({0, 0, 1, 1}, Shape{1, 1, 4}), floats({0.5}, Shape{1, 1, 1}), ints({9}), floats({0.5}),
                      floats({0.5})};
  EXPECT_EQ(with_answer(0, "NonMaxSuppression", inputs).tensor.shape(), (Shape{0, 3}));
  EXPECT_EQ(with_answer(1, "NonMaxSuppression", inputs).tensor.shape(), (Shape{1, 3}));
}

TEST(OpenPoints, CeilModeWithoutPadding) {
  const Values inputs{floats({1, 2, 3}, Shape{1, 1, 3})};
  const Attributes valid{{"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"auto_pad", "VALID"s}, {"ceil_mode", 1}};
  EXPECT_EQ(doubles_of(with_answer(0, "MaxPool", inputs, valid)), (Doubles{2, 3}));
  EXPECT_EQ(doubles_of(with_answer(1, "MaxPool", inputs, valid)), Doubles{2});
}

}  // namespace
}  // namespace whydiff::exact
