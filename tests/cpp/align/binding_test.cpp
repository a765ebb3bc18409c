#include "align/binding.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sources.h"

namespace whydiff {
namespace {

using namespace align_facts;

/// Each node is a name and its outputs, and reads all the outputs of the one before.
Graph chain(const std::vector<std::pair<std::string, Names>>& nodes) {
  Graph graph{.inputs = {{"x"}}, .initializers = {{"conv.weight", Tensor()}}};
  Names previous{"x"};
  for (const auto& [name, outputs] : nodes) {
    graph.nodes.push_back({.name = name, .inputs = previous, .outputs = outputs});
    previous = outputs;
  }
  graph.outputs = {{previous[0]}};
  return graph;
}

/// "tensor=entry ...", by tensor.
std::string outline(const Binding& binding) {
  Names parts;
  for (const auto& [tensor, entry] : binding.tensors) parts.push_back(tensor + "=" + entry.name);
  return joined(parts, " ");
}

std::string bound(const Graph& graph, const Names& files) { return outline(bind_to_graph(folder_of(files), graph)); }

TEST(Binding, FindsNodesAndTensorsHoweverSanitised) {
  const Graph graph =
      chain({{"/model/enc.0/Resize", {"up:0"}}, {"/model/Relu", {"/model/Relu_output_0"}}, {"z", {"y"}}});
  for (const char* file : {"model_enc_0_Resize", "_model_enc.0_Resize", "up_0", "out_0132__model_enc_0_Resize_NPU",
                           "npu_7_model_enc_0_resize", "model_enc_0_Resize_output_0", "model_enc_0_Resize.0"}) {
    EXPECT_EQ(bound(graph, {file}), std::string("up:0=") + file);
  }
  const Binding binding = bind_to_graph(folder_of({"out_3__x_acme", "out_9__model_Relu_output_0_acme"}), graph);
  EXPECT_EQ(binding.tensors.at("x").index, 3);
  EXPECT_EQ(binding.tensors.at("/model/Relu_output_0").index, 9);
  EXPECT_EQ(binding.notes.size(), 1);
  EXPECT_EQ(noted<BoundWithoutWords>(binding.notes).at(0).words, SharedWords{.end = "acme"});
}

TEST(Binding, NumbersTheOutputsOfANode) {
  const Graph graph = chain({{"Split", {"a", "b"}}, {"Split_1", {"c", "d"}}, {"Dropout", {"y", "mask"}}});
  EXPECT_EQ(bound(graph, {"Split_0", "Split_1", "Split_1_0", "Split_1_1", "Dropout"}),
            "a=Split_0 b=Split_1 c=Split_1_0 d=Split_1_1 y=Dropout");
  EXPECT_EQ(bound(graph, {"Split", "Split_out_1"}), "a=Split b=Split_out_1");
  EXPECT_EQ(noted<Unbound>(bind_to_graph(folder_of({"Split"}), graph).notes).at(0).why, Unbound::Why::ambiguous);
}

TEST(Binding, TellsCountersFromTensorsNamedByNumbers) {
  const Graph graph = chain({{"Conv_0", {"1"}}, {"Relu_1", {"2"}}, {"Add:132", {"132"}}});
  EXPECT_EQ(bound(graph, {"1", "132"}), "1=1 132=132");
  EXPECT_EQ(bound(graph, {"tensor_2_NPU", "tensor_132_NPU"}), "132=tensor_132_NPU 2=tensor_2_NPU");
  EXPECT_EQ(bound(graph, {"1_2_NPU", "2_132_NPU"}), "132=2_132_NPU 2=1_2_NPU");
  EXPECT_EQ(bound(graph, {"2_Conv_0", "132_Relu_1", "140_Add_132"}), "1=2_Conv_0 132=140_Add_132 2=132_Relu_1");
  EXPECT_EQ(bound(graph, {"out_0132__other", "out_0002"}), "");
  EXPECT_EQ(bind_to_graph(folder_of({"132"}), graph).tensors.at("132").index, std::nullopt);

  const Binding counted = bind_to_graph(folder_of({"0", "1", "2"}), graph);
  EXPECT_EQ(outline(counted), "");
  EXPECT_EQ(noted<NumbersOnlyCount>(counted.notes).size(), 1);
}

TEST(Binding, KeepsALeadingNumberThatIsPartOfTheName) {
  EXPECT_EQ(bound(chain({{"/0/Conv", {"a"}}, {"/1/Conv", {"b"}}}), {"0_Conv", "1_Conv"}), "a=0_Conv b=1_Conv");
}

TEST(Binding, LetsOtherFilesSettleANameThatIsBothANodeAndATensor) {
  const Graph graph = chain({{"first", {"h"}}, {"h", {"t"}}, {"third", {"u"}}, {"last", {"y"}}});
  EXPECT_EQ(bound(graph, {"h", "third"}), "t=h u=third");
  EXPECT_EQ(bound(graph, {"h", "u"}), "h=h u=u");
  const Binding alone = bind_to_graph(folder_of({"x", "h", "y"}), graph);
  EXPECT_EQ(alone.unbound, Names{"h"});
  EXPECT_EQ(noted<Unbound>(alone.notes).at(0).why, Unbound::Why::ambiguous);
}

TEST(Binding, DoesNotChooseBetweenNamesThatSanitiseAlike) {
  const Graph graph = chain({{"p", {"a.b"}}, {"q", {"a_b"}}, {"r", {"y"}}});
  EXPECT_EQ(bound(graph, {"a_b"}), "");
  EXPECT_EQ(bound(graph, {"a.b", "a_b"}), "a.b=a.b a_b=a_b");
  EXPECT_EQ(bound(graph, {"out_1__p", "out_2__p"}), "");
}

TEST(Binding, KnowsALoneInputAndOutputByThoseWords) {
  Graph graph = chain({{"n", {"h"}}, {"last", {"y"}}});
  EXPECT_EQ(bound(graph, {"input", "output"}), "x=input y=output");
  EXPECT_EQ(bound(graph, {"last", "output"}), "y=last");
  graph.inputs.push_back({"mask"});
  EXPECT_EQ(bound(graph, {"input"}), "");

  const Graph clashing = chain({{"n", {"input"}}, {"m", {"h"}}, {"last", {"y"}}});
  EXPECT_EQ(bound(clashing, {"input", "m"}), "h=m x=input");
  EXPECT_EQ(bound(clashing, {"input", "h"}), "h=h input=input");
}

TEST(Binding, TakesTrueNamesExactly) {
  const Graph graph = chain({{"h", {"a.b"}}, {"n", {"a_b"}}, {"m", {"h"}}, {"last", {"y"}}});
  const Binding binding = bind_to_graph(recording_of({"input", "a_b", "h", "n", "Y"}), graph);
  EXPECT_EQ(outline(binding), "a_b=a_b h=h");
  EXPECT_EQ(binding.tensors.at("h").index, 2);
  EXPECT_EQ(binding.unbound, (Names{"input", "n", "Y"}));
  EXPECT_EQ(outline(bind_to_graph(recording_of({"x", "n", "last"}), graph)), "a_b=n x=x y=last");
}

TEST(Binding, LeavesInitializersUnboundWithoutANote) {
  const Binding binding = bind_to_graph(folder_of({"conv_weight", "y"}), chain({{"n", {"y"}}}));
  EXPECT_EQ(binding.unbound, Names{"conv_weight"});
  EXPECT_TRUE(binding.notes.empty());
}

TEST(Binding, BindsTwentyThousandTensors) {
  std::vector<std::pair<std::string, Names>> nodes;
  Names files;
  for (int i = 0; i < 20000; ++i) {
    nodes.push_back({fmt::format("/model/layers.{}/Add", i), {std::to_string(i + 1)}});
    files.push_back(fmt::format("out_{}__model_layers_{}_Add_NPU", i, i));
  }
  const Binding binding = bind_to_graph(folder_of(files), chain(nodes));
  for (int i = 0; i < 20000; ++i) ASSERT_EQ(binding.tensors.at(std::to_string(i + 1)).name, files[i]);
}

}  // namespace
}  // namespace whydiff
