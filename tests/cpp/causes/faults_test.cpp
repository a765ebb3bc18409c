#include "causes/faults.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "findings/instances.h"

namespace whydiff {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

/// Gets a right value and its position.
using Mistake = std::function<double(double, std::size_t)>;

struct Layer {
  std::string op_type;
  Mistake mistake;
};

Mistake gain(double factor) {
  return [factor](double value, std::size_t /*position*/) { return value * factor; };
}
double shift(double value, std::size_t /*position*/) { return value + 0.25; }
double jitter(double value, std::size_t position) { return value + 0.1 * std::sin(position * position); }
double poison(double value, std::size_t position) { return position == 3 ? std::nan("") : value; }

/// The findings for a dump of a chain of Neg and Abs nodes. Node n0 makes tensor t0.
std::vector<Finding> findings_for(const std::vector<Layer>& layers, bool runs_kernels = true) {
  std::vector<double> values(256);
  std::mt19937 random(1);
  for (double& value : values) value = std::normal_distribution<float>()(random);
  const auto stored = [&] { return Tensor::from_doubles(DType::f32, {4, 64}, values); };

  Model model{.opsets = {{"", 17}}};
  model.graph.inputs = {{"x", DType::f32}};
  const TensorMap inputs{{"x", stored()}};
  Side side{.tensors = {{"x", entry_of("x", stored())}}, .runs_kernels = runs_kernels};
  side.identity.precision = DType::f32;
  std::string last = "x";
  for (const auto& [op_type, mistake] : layers) {
    const std::string number = std::to_string(model.graph.nodes.size());
    model.graph.nodes.push_back({"n" + number, op_type, "", {last}, {"t" + number}});
    last = "t" + number;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double right = op_type == "Neg" ? -values[i] : std::abs(values[i]);
      values[i] = static_cast<float>(mistake ? mistake(right, i) : right);
    }
    side.tensors[last] = entry_of(last, stored());
  }
  model.graph.outputs = {{last, DType::f32}};
  side.outputs[last] = stored();

  const Options options;
  Spill spill(options.memory);
  Truth truth(model, inputs, {}, spill, options.timeout);
  ReplayedSide replayed(truth, side, options, spill);
  replayed.goals = {last};
  replayed.failing = replayed.failing_in(side.outputs);
  return Faults(replayed).findings();
}

std::vector<Names> nodes_in(const std::vector<Finding>& findings) {
  std::vector<Names> nodes(findings.size());
  std::ranges::transform(findings, nodes.begin(), &Finding::nodes);
  return nodes;
}

TEST(Faults, AKernelThatIsWrongInManyNodesIsOneFinding) {
  const std::vector<Finding> findings = findings_for(std::vector<Layer>(47, {"Neg", gain(1.002)}));
  ASSERT_THAT(findings, SizeIs(1));
  const std::vector<cause_facts::Instance> instances = instances_of(findings[0]);
  EXPECT_EQ(std::tuple(findings[0].tensor, findings[0].nodes.size(), instances.size()), std::tuple("t0", 47, 47));
  EXPECT_EQ(std::tie(instances.back().nodes, instances.back().tensor), std::tuple(Names{"n46"}, "t46"));
  EXPECT_EQ(instances.back().pattern.value().kind, cause_facts::Pattern::Kind::constant_factor);
  // No one of the errors is enough for this.
  const auto* effect = find_fact<CauseFact, cause_facts::Effect>(findings[0].facts);
  ASSERT_NE(effect, nullptr);
  EXPECT_EQ(effect->kind, cause_facts::Effect::Kind::fails_outputs);
}

TEST(Faults, ErrorsWithoutAPatternAreOneFaultToo) {
  EXPECT_THAT(findings_for(std::vector<Layer>(20, {"Neg", jitter})), SizeIs(1));
}

TEST(Faults, OtherKindsOfErrorStayApart) {
  EXPECT_THAT(nodes_in(findings_for({{"Neg", gain(1.1)},
                                     {"Neg", shift},
                                     {"Neg", jitter},
                                     {"Neg"},
                                     {"Neg", gain(0.9)},
                                     {"Neg", shift},
                                     {"Neg", gain(1.2)},
                                     {"Neg", poison}})),
              ElementsAre(Names{"n0", "n6"}, Names{"n1", "n5"}, Names{"n2"}, Names{"n4"}, Names{"n7"}));
}

TEST(Faults, OtherOperatorsStayApart) {
  EXPECT_THAT(nodes_in(findings_for({{"Neg", gain(1.1)}, {"Abs", gain(1.1)}, {"Neg", gain(1.1)}})),
              ElementsAre(Names{"n0", "n2"}, Names{"n1"}));
}

TEST(Faults, TheNodesOfAConvertedModelShareNoKernel) {
  EXPECT_THAT(findings_for({{"Neg", gain(1.1)}, {"Neg", gain(1.1)}}, false), SizeIs(2));
}

}  // namespace
}  // namespace whydiff
