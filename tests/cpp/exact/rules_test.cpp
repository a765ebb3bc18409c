// Older opsets, what is refused, and what is an error.

#include "support.h"

namespace whydiff::exact {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Opsets, SoftmaxOnceFlattenedTheTrailingAxes) {
  const Value x = floats({0, 0, 0, 0}, Shape{1, 2, 2});
  EXPECT_EQ(doubles_of(run("Softmax", {x}, {}, 12)), Doubles(4, 0.25));
  EXPECT_EQ(doubles_of(run("Softmax", {x}, {}, 13)), Doubles(4, 0.5));
}

TEST(Opsets, InputsWereOnceAttributes) {
  const Value x = floats({1, 2, 3, 4});
  EXPECT_EQ(doubles_of(run("Clip", {x}, {{"max", 2.5}}, 9)), (Doubles{1, 2, 2.5, 2.5}));
  EXPECT_EQ(doubles_of(run("Pad", {x}, {{"pads", Ints{1, -2}}, {"value", 7.0}}, 9)), (Doubles{7, 1, 2}));
  EXPECT_EQ(doubles_of(run("Slice", {x}, {{"starts", Ints{1}}, {"ends", Ints{-1}}}, 9)), (Doubles{2, 3}));
  EXPECT_EQ(doubles_of(run("TopK", {x}, {{"k", 2}}, 9)), (Doubles{4, 3}));
  EXPECT_EQ(doubles_of(run_all("Split", {x}, 2, {{"split", Ints{3, 1}}}, 11).back()), Doubles{4});
  EXPECT_EQ(run("Unsqueeze", {x}, {{"axes", Ints{-1, 0}}}, 11).tensor.shape(), (Shape{1, 4, 1}));
  EXPECT_EQ(doubles_of(run("Upsample", {floats({1, 2})}, {{"scales", Doubles{2}}}, 7)), (Doubles{1, 1, 2, 2}));
}

TEST(Opsets, ResizeWasOnceAsymmetric) {
  const Attributes linear{{"mode", "linear"s}};
  EXPECT_EQ(doubles_of(run("Resize", {floats({0, 4}), floats({2})}, linear, 10)), (Doubles{0, 2, 4, 4}));
  EXPECT_EQ(doubles_of(run("Resize", {floats({0, 4}), floats({}), floats({2})}, linear, 11)), (Doubles{0, 1, 3, 4}));
}

TEST(Opsets, GroupNormalizationOnceScaledEachGroup) {
  const Values inputs{floats({1, 3}, Shape{1, 2}), floats({2}), floats({10})};
  const Attributes attributes{{"num_groups", 1}, {"epsilon", 0.0}};
  EXPECT_EQ(doubles_of(run("GroupNormalization", inputs, attributes, 18)), (Doubles{8, 12}));
  EXPECT_THROW(run("GroupNormalization", inputs, attributes, 21), Error);
}

TEST(Opsets, OnlySplit18LeavesAShortPart) {
  EXPECT_EQ(doubles_of(run_all("Split", {floats({1, 2, 3})}, 2, {{"num_outputs", 2}}, 18).back()), Doubles{3});
  EXPECT_THROW(run_all("Split", {floats({1, 2, 3})}, 2, {}, 13), Error);
}

TEST(Opsets, DropoutsMaskOnceHadNoValue) {
  const Lookup lookup = [](const std::string& /*name*/) { return floats({1}); };
  const Node node = node_of("Dropout", {"x"}, {"y", "mask"});
  EXPECT_THAT(evaluate(model_of(9), node, lookup), testing::ElementsAre(testing::IsTrue(), testing::IsFalse()));
  EXPECT_EQ(ints_of(run_all("Dropout", {floats({1})}, 2, {}, 12).back()), Ints{1});
}

TEST(Opsets, AnUnknownOneRunsOnlySettledOperators) {
  const Value x = floats({-1}, Shape{1, 1, 1});
  EXPECT_EQ(doubles_of(run("Relu", {x}, {}, 99)), Doubles{0});
  EXPECT_EQ(doubles_of(run("MaxPool", {x}, {{"kernel_shape", Ints{1}}}, 27)), Doubles{-1});
  EXPECT_THROW(run("MaxPool", {x}, {{"kernel_shape", Ints{1}}}, 99), Unsupported);
}

TEST(Refusals, OfWhatIsNotUnderstood) {
  const Value x = floats({1});
  EXPECT_THROW(run("RandomNormalLike", {x}), Unsupported);
  EXPECT_THROW(run("Dropout", {x, floats({0.5}), ints({1}, DType::boolean)}), Unsupported);
  EXPECT_THROW(run("Relu", {x}, {{"leak", 0.5}}), Unsupported);
  EXPECT_THROW(run("Relu", {x, x}), Unsupported);
  EXPECT_THROW(run_all("Relu", {x}, 2), Unsupported);
  EXPECT_THROW(run("Gelu", {x}, {{"approximate", "sigmoid"s}}), Unsupported);
  EXPECT_THROW(run("Constant", {}, {{"value", std::monostate()}}), Unsupported);
  EXPECT_THROW(run_node(model_of(), node_of("Relu", {"text"}, {"y"}), {}), Unsupported);
  Node foreign = node_of("Relu", {"x"}, {"y"});
  foreign.domain = "com.example";
  EXPECT_THROW(run_node(model_of(), foreign, {{"x", x}}), Unsupported);
}

TEST(Refusals, OfWhatTheSpecificationLeavesOpen) {
  for (const double value : {kNotANumber, kInfinity, 0x1p31})
    EXPECT_THROW(run("Cast", {floats({value})}, {{"to", 6}}), Unsupported);
  EXPECT_THROW(run("ArgMax", {floats({1, kNotANumber})}), Unsupported);
  EXPECT_THROW(run("TopK", {floats({1, 2}), ints({2})}, {{"sorted", 0}}), Unsupported);
  EXPECT_THROW(run("ScatterElements", {floats({0}), ints({0, 0}), floats({1, 2})}), Unsupported);
  EXPECT_THROW(run("ReduceMean", {floats({})}), Unsupported);
  EXPECT_THROW(run("DynamicQuantizeLinear", {floats({0, kInfinity})}), Unsupported);
}

TEST(Errors, NameTheNodeAndTheNumbers) {
  EXPECT_THAT(
      [] {
        run("Add", {floats({1, 2}), floats({1, 2, 3})});
      },
      ThrowsMessage<Error>(HasSubstr("node \"the_Add\" (Add): the shapes 2 and 3 do not broadcast")));
  EXPECT_THAT(
      [] {
        run("Gather", {floats({1, 2}), ints({2})});
      },
      ThrowsMessage<Error>(HasSubstr("index 2 is outside [-2, 1]")));
}

TEST(Errors, StandInForUndefinedArithmetic) {
  for (const DType type : {DType::i32, DType::i64, DType::u64}) {
    EXPECT_THROW(run("Div", {ints({1}, type), ints({0}, type)}), Error);
    EXPECT_THROW(run("Mod", {ints({1}, type), ints({0}, type)}), Error);
  }
  EXPECT_THROW(run("Div", {ints({INT64_MIN}), ints({-1})}), Error);
  EXPECT_THROW(run("Div", {ints({INT32_MIN}, DType::i32), ints({-1}, DType::i32)}), Error);
  EXPECT_THROW(run("BitShift", {ints({1}, DType::u64), ints({64}, DType::u64)}, {{"direction", "LEFT"s}}), Error);
}

TEST(Errors, StandInForBadShapesAndAttributes) {
  const Value image = floats({1, 2, 3, 4}, Shape{1, 1, 2, 2});
  EXPECT_THROW(run("Add", {image}), Error);
  EXPECT_THROW(run("Add", {image, ints({1})}), Error);
  EXPECT_THROW(run("Softmax", {image}, {{"axis", 4}}), Error);
  EXPECT_THROW(run("Softmax", {image}, {{"axis", 1.0}}), Error);
  EXPECT_THROW(run("Transpose", {image}, {{"perm", Ints{0, 1, 2, 2}}}), Error);
  EXPECT_THROW(run("Reshape", {image, ints({-1, -1})}), Error);
  EXPECT_THROW(run("Conv", {image, image}, {{"strides", Ints{0, 1}}}), Error);
  EXPECT_THROW(run("Conv", {image, image}, {{"group", 0}}), Error);
  EXPECT_THROW(run("Tile", {image, ints({1, 1, INT64_MAX, 1})}), Error);
  EXPECT_THROW(run("Einsum", {image}, {{"equation", "ab->ba"s}}), Error);
}

TEST(Slice, TakesExtremeBoundsAndSteps) {
  const Value x = floats({1, 2, 3});
  EXPECT_EQ(doubles_of(run("Slice", {x, ints({INT64_MAX}), ints({INT64_MIN}), ints({0}), ints({-1})})),
            (Doubles{3, 2, 1}));
  EXPECT_EQ(doubles_of(run("Slice", {x, ints({-1}), ints({INT64_MIN}), ints({0}), ints({INT64_MIN})})), Doubles{3});
}

}  // namespace
}  // namespace whydiff::exact
