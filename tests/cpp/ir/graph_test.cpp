#include <gtest/gtest.h>

#include <random>

#include "core/error.h"
#include "ir/excerpt.h"
#include "ir/onnx/packing.h"
#include "ir/ordering.h"
#include "ir/read_model.h"
#include "platform/output.h"
#include "platform/scratch_folder.h"

namespace whydiff {
namespace {

const std::string kCases = WHYDIFF_SOURCE_DIR "/tests/data/runtime-bugs/";

Model read_back(const File& file) {
  const ScratchFolder folder(0);
  const std::string path = (folder.path() / "model.onnx").string();
  write_file(path, file.read_all());
  return read_model(path);
}

TEST(Excerpt, KeepsOnlyTheNodesAndWeightsBetweenItsCutsAndOutputs) {
  const Model model = read_model(kCases + "pad-maxpool/model.onnx");
  const File file = File::in_memory("excerpt");
  EXPECT_EQ(model.document->write(model.graph, {{"pooled"}, {{"low", DType::f32}}}, file).inputs, Names{"low"});
  const Graph graph = read_back(file).graph;
  EXPECT_EQ(computed_tensors(graph), (Names{"framed", "pooled"}));
  EXPECT_EQ(names_of(graph.inputs), Names{"low"});
  EXPECT_EQ(graph.initializers.size(), 1);
}

TEST(Ordering, SortsNodesAndRefusesCycles) {
  std::vector<Node> nodes{
      {"b", "Neg", "", {"a"}, {"b"}}, {"a", "Neg", "", {"x"}, {"a"}}, {"c", "Neg", "", {"x"}, {"c"}}};
  EXPECT_EQ(sort_nodes(nodes, "m"), (NodeList{1, 0, 2}));
  nodes[0].captures = {"b"};
  EXPECT_THROW(sort_nodes(nodes, "m"), Error);
}

TEST(Packing, PutsTheFirstOfTwoFourBitValuesInTheLowHalf) {
  const Tensor values = Tensor::from_integers(DType::i4, {3}, std::vector<std::int64_t>{-8, 7, -1});
  const auto bytes = std::make_shared<Tensor>(packed(values));
  EXPECT_EQ(bytes->at(0), 0x78);
  EXPECT_EQ(bytes->at(1), 0x0f);
  EXPECT_TRUE(identical(unpacked(DType::i4, {3}, {bytes, bytes->data()}), values));
}

TEST(Reader, RefusesADamagedFileOrGivesAGraphThatCanBeWritten) {
  const std::string whole = File::open(kCases + "layernorm-keepdims0/model.onnx").read_all();
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const File file = File::in_memory("damaged");
    file.write(0, bytes.data(), bytes.size());
    try {
      const Model model = read_back(file);
      const File copy = File::in_memory("copy");
      model.document->write(model.graph, {computed_tensors(model.graph)}, copy);
      EXPECT_GT(copy.size(), 0);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kTrials);
}

}  // namespace
}  // namespace whydiff
