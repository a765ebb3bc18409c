#include <gtest/gtest.h>

#include "protocol/placed_nodes.h"
#include "runtime/worker_placement.h"

namespace whydiff {
namespace {

using Providers = std::map<std::string, std::string>;

std::string list_of(const std::vector<protocol::PlacedNode>& nodes) {
  std::string list;
  for (const protocol::PlacedNode& node : nodes) protocol::add_node(node, list);
  return list;
}

Placement placement_of(const std::vector<protocol::PlacedNode>& assigned,
                       const std::vector<protocol::PlacedNode>& placed) {
  const std::vector<GivenNode> given{
      {"conv", "Conv", "a"}, {"Relu:b", "Relu", "b"}, {"two\nlines", "Hardmax", "c"}, {"add", "Add", "d"}};
  Identity identity;
  read_placement({{"asked", "QNN"},
                  {"others", "CPU"},
                  {"own_nodes", "1"},
                  {"assigned", list_of(assigned)},
                  {"placed", list_of(placed)}},
                 given, identity);
  return identity.placement.value();
}

TEST(Placement, KnowsTheNodesInsideACompiledPartAndThoseRenamedForALayout) {
  const Placement placement =
      placement_of({{"QNN", "Transpose", "Transpose"},
                    {"QNN", "Conv", "conv_token_1"},
                    {"QNN", "Relu", "Relu:b"},
                    {"QNN", "Add", "add"},
                    {"CPU", "Hardmax", "two\nlines"}},
                   {{"QNN", "QNN_1", "QNNExecutionProvider_QNN_1_0"}, {"CPU", "Hardmax", "two\nlines"}});
  EXPECT_EQ(placement.ran_on, (Providers{{"a", "QNN"}, {"b", "QNN"}, {"c", "CPU"}, {"d", "QNN"}}));
  EXPECT_EQ(placement.fallen_nodes, Names{"two\nlines"});
  EXPECT_EQ(placement.share, 0.75);
}

TEST(Placement, LeavesOutWhatItCannotKnow) {
  // "add" is a new node of another kind, and an inner graph has a "conv" too.
  const Placement placement = placement_of(
      {}, {{"QNN", "Gemm", "add"}, {"QNN", "Conv", "conv"}, {"CPU", "Conv", "conv"}, {"CPU", "Relu", "Relu:b"}});
  EXPECT_EQ(placement.ran_on, (Providers{{"b", "CPU"}}));
}

TEST(Placement, CountsANodeThatWentToTheCpuLateAndNoneThatWasFoldedAway) {
  const Placement placement =
      placement_of({{"QNN", "Conv", "conv"}}, {{"QNN", "QNN_1", "part"}, {"CPU", "Add", "add"}});
  EXPECT_EQ(placement.ran_on, (Providers{{"a", "QNN"}, {"d", "CPU"}}));
  EXPECT_EQ(placement.share, 0.5);
}

}  // namespace
}  // namespace whydiff
