#include "replay/fusion.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "exact/traits.h"
#include "replay/curve.h"
#include "replay/integer_kernels.h"
#include "replay/replay.h"
#include "replay/techniques.h"
#include "replay/unrecorded.h"

namespace whydiff {
namespace {

/// How many operators before its last one a fusion is taken to reach.
constexpr int kDeepestFusion = 4;
/// The same for a formula of each element. GELU by tanh needs six.
constexpr int kDeepestFormula = 6;

/// As much of the recording as a fusion can reach. A copy of all of it for each operator would take quadratic time.
Recording recorded_before(const Replayer& replayer, const NodeList& nodes) {
  Recording near;
  Names frontier = replayer.leaves_of(nodes);
  for (int depth = 0; depth <= kDeepestFormula; ++depth) {
    for (const std::string& name : std::exchange(frontier, {})) {
      if (!near.emplace(name, replayer.recording().at(name)).second || depth == kDeepestFormula) continue;
      std::ranges::copy(replayer.leaves_of(replayer.scenario(name).nodes), std::back_inserter(frontier));
    }
  }
  return near;
}

/// A kernel that takes the place of a spelled-out function has a formula of its own, and rounds inside it.
std::optional<Check> check_as_one_function(Truth& truth, const Failure& failure, Scenario scenario) {
  const auto is_elementwise = [&](std::size_t position) {
    const Node& node = truth.node(position);
    return traits::is_elementwise(node) || truth.edges.is_constant(node.outputs[0]);
  };
  if (!std::ranges::all_of(scenario.nodes, is_elementwise)) return std::nullopt;
  scenario.arithmetic = failure.expectation.scenario().arithmetic;
  Expectation expectation(truth, std::move(scenario));
  if (!spells_out_function(truth, expectation) || failure.assessment.bias) return std::nullopt;
  const Assessment assessment = assess(expectation, failure.got, Care::quick);
  const std::optional<Check> rough =
      assessment.acceptable() ? std::nullopt : check_by_technique(truth, {expectation, assessment, failure.got}, {});
  if (!assessment.acceptable() && !rough) return std::nullopt;
  Check check = cleared(failure, rough ? rough->score : assessment.score);
  check.roundings.reset();
  if (rough) check.technique = rough->technique;
  return check;
}

/// An integer kernel may span two groups, and then neither rounds nor clips what passes between them.
std::optional<Check> check_across_quantizer(const Replayer& replayer, const Failure& failure) {
  Truth& truth = replayer.truth();
  const Scenario& plain = failure.expectation.scenario();
  const auto computes = [&](std::size_t position) {
    const Node& node = truth.node(position);
    return !traits::only_converts_or_moves(truth.model, node) && !truth.edges.is_constant(node.outputs[0]);
  };
  const auto own_work = std::ranges::count_if(plain.nodes, computes);
  if (failure.expectation.work().quantizers == 0 || own_work == 0) return std::nullopt;
  for (const std::string& leaf : replayer.leaves_of(plain.nodes)) {
    std::optional<std::size_t> maker = truth.edges.producer(leaf);
    if (maker && traits::dequantizes(truth.node(*maker))) maker = truth.edges.producer(truth.node(*maker).inputs[0]);
    if (!maker || !traits::is_quantizer(truth.node(*maker))) continue;
    Recording earlier = recorded_before(replayer, plain.nodes);
    for (const std::string& name : {leaf, truth.node(*maker).outputs[0]}) earlier.erase(name);
    const Replayer further = replayer.with(earlier);
    Scenario scenario = further.scenario(plain.tensor);
    if (std::ranges::count_if(scenario.nodes, computes) == own_work || !skip_quantizer(truth, *maker, scenario))
      continue;
    const Assessment assessment = assess(failure.expectation, simulate(truth, scenario).tensor, failure.got);
    if (assessment.acceptable()) return cleared(failure, assessment.score);
  }
  return std::nullopt;
}

std::optional<Check> check_from_earlier(const Replayer& replayer, const Failure& failure) {
  Truth& truth = replayer.truth();
  const Scenario& plain = failure.expectation.scenario();
  std::vector<NodeList> tried{plain.nodes};
  const auto unrounded_from = [&](Scenario scenario, const Names& unrounded) {
    // A product that it takes in has its own weights.
    const Arithmetic own = std::exchange(scenario.arithmetic, plain.arithmetic);
    if (own.device.weights && !failure.expectation.work().multiplies) {
      scenario.arithmetic.device.weights = own.device.weights;
      scenario.arithmetic.weight_grid = own.weight_grid;
    }
    scenario.arithmetic.fused.insert(unrounded.begin(), unrounded.end());
    for (const std::size_t position : scenario.nodes) {
      if (std::ranges::binary_search(plain.nodes, position)) continue;
      scenario.arithmetic.fused.insert(truth.node(position).outputs.begin(), truth.node(position).outputs.end());
    }
    return check_as(truth, failure, scenario);
  };
  // Most fusions start after a product, which is costly to replay and may be wrong itself.
  for (const bool takes_products : {false, true}) {
    Recording earlier = recorded_before(replayer, plain.nodes);
    Names leaves = replayer.leaves_of(plain.nodes);
    for (int depth = 0; depth < (takes_products ? kDeepestFusion : kDeepestFormula); ++depth) {
      for (const std::string& name : leaves) {
        const std::optional<std::size_t> maker = truth.edges.producer(name);
        if (!maker || !truth.facts.contains(name) || !is_float(truth.facts.at(name).type)) continue;
        if (traits::quantizes(truth.node(*maker)) || size_of(truth.facts.at(name).type) == 1) continue;
        if (takes_products || !traits::multiplies(truth.node(*maker))) earlier.erase(name);
      }
      const Replayer further = replayer.with(earlier);
      const Scenario scenario = further.scenario(plain.tensor);
      leaves = further.leaves_of(scenario.nodes);
      if (std::ranges::count(tried, scenario.nodes) > 0) continue;
      tried.push_back(scenario.nodes);
      if (auto check = depth < kDeepestFusion ? unrounded_from(scenario, {}) : std::nullopt) return check;
      if (auto check = check_as_one_function(truth, failure, scenario)) return check;
    }
  }
  // At the extreme, nothing that was recorded is read again.
  Scenario unstored = plain;
  unstored.leaves = truth.lookup_in(truth.tensors);
  return unrounded_from(unstored, replayer.leaves_of(plain.nodes));
}

}  // namespace

std::optional<Check> check_as_fused(const Replayer& replayer, const Failure& failure) {
  std::optional<Check> check = check_from_earlier(replayer, failure);
  if (!check) check = check_across_quantizer(replayer, failure);
  if (check) check->is_fused = true;
  return check;
}

}  // namespace whydiff
