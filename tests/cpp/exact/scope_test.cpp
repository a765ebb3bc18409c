// Subgraphs, functions, sequences and hooks.

#include "support.h"

namespace whydiff::exact {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

Value truth(bool value) { return ints({value ? 1 : 0}, DType::boolean, Shape{}); }

Node if_node(Node when_true) {
  return node_of("If", {"condition"}, {"y"},
                 {{"then_branch", graph_of({}, {std::move(when_true)}, {"inner"})},
                  {"else_branch", graph_of({}, {node_of("Identity", {"x"}, {"inner"})}, {"inner"})}});
}

/// Doubles its value while that is below "bound", and scans the iteration's number.
Node doubling_loop(const std::string& trip_count, const std::string& condition) {
  const auto body =
      graph_of({"i", "going", "value"},
               {node_of("Add", {"value", "value"}, {"next"}), node_of("Less", {"next", "bound"}, {"go_on"})},
               {"go_on", "next", "i"});
  return node_of("Loop", {trip_count, condition, "x"}, {"last", "numbers"}, {{"body", body}});
}

Node call_of(const std::string& function, Names inputs, Attributes attributes = {}) {
  Node node = node_of(function, std::move(inputs), {"y"}, std::move(attributes));
  node.domain = "local";
  return node;
}

Model model_with(const std::string& name, Function function) {
  Model model = model_of();
  model.functions[{"local", name}] = std::move(function);
  return model;
}

TEST(If, ReadsTheEnclosingGraph) {
  const Node node = if_node(node_of("Neg", {"x"}, {"inner"}));
  EXPECT_EQ(doubles_of(run_node(model_of(), node, {{"condition", truth(true)}, {"x", floats({2})}})[0]), Doubles{-2});
  EXPECT_EQ(doubles_of(run_node(model_of(), node, {{"condition", truth(false)}, {"x", floats({2})}})[0]), Doubles{2});
}

TEST(If, AnErrorNamesTheInnerAndTheOuterNode) {
  const Node node = if_node(node_of("Div", {"x", "x"}, {"inner"}));
  const auto divide = [&] { run_node(model_of(), node, {{"condition", truth(true)}, {"x", ints({0})}}); };
  EXPECT_THAT(divide, ThrowsMessage<Error>(AllOf(HasSubstr("the_If"), HasSubstr("the_Div"))));
}

TEST(Loop, StopsAtItsConditionOrItsTripCount) {
  const std::map<std::string, Value> values{
      {"x", floats({1})}, {"bound", floats({7})}, {"true", truth(true)}, {"two", ints({2})}};
  const std::vector<Value> by_condition = run_node(model_of(), doubling_loop("", "true"), values);
  EXPECT_EQ(doubles_of(by_condition[0]), Doubles{8});
  EXPECT_EQ(ints_of(by_condition[1]), (Ints{0, 1, 2}));
  EXPECT_EQ(doubles_of(run_node(model_of(), doubling_loop("two", "true"), values)[0]), Doubles{4});
  EXPECT_THROW(run_node(model_of(), doubling_loop("", ""), values), Unsupported);
}

TEST(Loop, ThatNeverEndsIsAnError) {
  const Node node = node_of("Loop", {"", "true"}, {}, {{"body", graph_of({"i", "going"}, {}, {"going"})}});
  EXPECT_THAT(
      [&] {
        run_node(model_of(), node, {{"true", truth(true)}});
      },
      ThrowsMessage<Error>(HasSubstr("1,000,000 iterations")));
}

TEST(Scan, FollowsItsAxesAndDirections) {
  const auto body = graph_of({"sum", "item"}, {node_of("Add", {"sum", "item"}, {"next"})}, {"next", "next"});
  const Attributes attributes{{"body", body},
                              {"num_scan_inputs", 1},
                              {"scan_input_axes", Ints{1}},
                              {"scan_input_directions", Ints{1}},
                              {"scan_output_axes", Ints{-1}},
                              {"scan_output_directions", Ints{1}}};
  const std::vector<Value> outputs =
      run_all("Scan", {floats({0, 0}), floats({1, 2, 3, 4, 5, 6}, Shape{2, 3})}, 2, attributes);
  EXPECT_EQ(doubles_of(outputs[0]), (Doubles{6, 15}));
  EXPECT_EQ(doubles_of(outputs[1]), (Doubles{6, 5, 3, 15, 11, 6}));
}

TEST(Sequences, AreSplitMappedAndJoined) {
  const Value parts = run("SplitToSequence", {floats({1, 2, 3}), ints({2}, DType::i64, Shape{})});
  const auto body = graph_of({"part", "offset"}, {node_of("Add", {"part", "offset"}, {"sum"})}, {"sum"});
  const Value shifted = run("SequenceMap", {parts, floats({10})}, {{"body", body}});
  const Value longer = run("SequenceInsert", {shifted, floats({0}), ints({-1})});
  EXPECT_EQ(doubles_of(run("ConcatFromSequence", {longer}, {{"axis", 0}})), (Doubles{11, 12, 0, 13}));
  EXPECT_THROW(run("SequenceAt", {parts, ints({2})}), Error);
  EXPECT_THROW(run("Relu", {parts}), Error);
}

TEST(Functions, TakeAttributesFromTheCallThenTheirDefaultsThenTheOperator) {
  Function function{*graph_of({"a"}, {node_of("Elu", {"a"}, {"b"}, {{"alpha", AttributeReference{"floor"}}})}, {"b"}),
                    {{"", 18}}};
  const auto result = [&](const Attributes& attributes) {
    return doubles_of(
        run_node(model_with("F", function), call_of("F", {"x"}, attributes), {{"x", floats({-kInfinity})}})[0]);
  };
  EXPECT_EQ(result({}), Doubles{-1});
  function.defaults["floor"] = 2.0;
  EXPECT_EQ(result({}), Doubles{-2});
  EXPECT_EQ(result({{"floor", 3.0}}), Doubles{-3});
}

TEST(Functions, MayOmitInputsAndSeeNothingElse) {
  const Function clip{*graph_of({"a", "low", "high"}, {node_of("Clip", {"a", "low", "high"}, {"b"})}, {"b"}),
                      {{"", 18}}};
  const std::map<std::string, Value> values{{"x", floats({-5, 5})}, {"low", floats({0})}};
  EXPECT_EQ(doubles_of(run_node(model_with("F", clip), call_of("F", {"x", "", "low"}), values)[0]), (Doubles{-5, 0}));
  EXPECT_EQ(doubles_of(run_node(model_with("F", clip), call_of("F", {"x", "low"}), values)[0]), (Doubles{0, 5}));
  const Function leaky{*graph_of({}, {node_of("Neg", {"x"}, {"b"})}, {"b"}), {{"", 18}}};
  EXPECT_THROW(run_node(model_with("F", leaky), call_of("F", {}), values), Unsupported);
}

TEST(Functions, ThatRecurseAreAnError) {
  const Model model = model_with("F", {*graph_of({"x"}, {call_of("F", {"x"})}, {"y"}), {{"", 18}}});
  EXPECT_THAT(
      [&] {
        run_node(model, call_of("F", {"x"}), {{"x", floats({1})}});
      },
      ThrowsMessage<Error>(HasSubstr("nest more than")));
}

TEST(Hooks, SeeOuterAndInnerNodes) {
  Names seen;
  Hooks hooks;
  hooks.on_input = [&](const Node& node, std::size_t position, const Value& value) {
    seen.push_back(node.inputs[position] + " into " + node.op_type);
    return position == 1 ? floats({10}) : value;
  };
  hooks.on_output = [&](const Node& node, std::size_t position, const Value& value) {
    seen.push_back(node.outputs[position] + " from " + node.op_type);
    return floats({value.tensor.at(0) * 2});
  };
  const Node node = if_node(node_of("Add", {"x", "x"}, {"inner"}));
  EXPECT_EQ(doubles_of(run_node(model_of(), node, {{"condition", truth(true)}, {"x", floats({1})}}, hooks)[0]),
            Doubles{44});
  EXPECT_EQ(seen, (Names{"condition into If", "x into Add", "x into Add", "inner from Add", "y from If"}));
}

TEST(Hooks, LearnWhereACastIsUndefined) {
  const Node node = node_of("Cast", {"x"}, {"y"}, {{"to", 6}});
  Ints places;
  Hooks hooks;
  hooks.on_undefined = [&](const Node& /*node*/, const Tensor& undefined) { places = ints_of(Value(undefined)); };
  EXPECT_EQ(run_node(model_of(), node, {{"x", floats({-kInfinity, 2.5, kNotANumber, 1e10})}}, hooks)[0].tensor.at(1),
            2);
  EXPECT_EQ(places, (Ints{1, 0, 1, 1}));
  EXPECT_EQ(ints_of(run_node(model_of(), node, {{"x", floats({-kInfinity, 2.5})}})[0]), (Ints{INT32_MIN, 2}));
}

TEST(Hooks, TheFallbackRunsOnlyTheUnsupportedNode) {
  Names seen;
  Hooks hooks;
  hooks.fallback = [&](const Node& node, const Values& inputs, const Opsets& opsets) {
    seen.push_back(node.op_type + std::to_string(opsets.at("")));
    return inputs;
  };
  const Function function{*graph_of({"a"}, {node_of("Mystery", {"a"}, {"b"}), node_of("Neg", {"b"}, {"c"})}, {"c"}),
                          {{"", 18}}};
  EXPECT_EQ(doubles_of(run_node(model_with("F", function), call_of("F", {"x"}), {{"x", floats({3})}}, hooks)[0]),
            Doubles{-3});
  EXPECT_EQ(seen, Names{"Mystery18"});
}

}  // namespace
}  // namespace whydiff::exact
