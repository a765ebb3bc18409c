#include "judge/open_points.h"

#include <algorithm>
#include <cmath>

#include "exact/traits.h"
#include "findings/verdict.h"
#include "metrics/alike.h"
#include "metrics/metrics.h"
#include "metrics/output.h"
#include "replay/readings.h"

namespace whydiff {
namespace {

using open_facts::OtherReading;

bool is_alike(const Reading& a, const Reading& b) {
  const auto* first = std::get_if<Reading::Listed>(&a.answer);
  const auto* second = std::get_if<Reading::Listed>(&b.answer);
  if (first == nullptr || second == nullptr) return first == second && a.op_type == b.op_type;
  return first->topic == second->topic && first->taken == second->taken;
}

/// One for each kind.
std::vector<OtherReading> readings_of(const std::vector<const Check*>& checks, WrongSide side) {
  std::vector<OtherReading> kinds;
  std::set<std::pair<std::size_t, std::string>> counted;
  for (const Check* check : checks) {
    for (const Reading& reading : check->readings) {
      const auto kind =
          std::ranges::find_if(kinds, [&](const OtherReading& known) { return is_alike(known.reading, reading); });
      if (!counted.emplace(kind - kinds.begin(), reading.node).second) continue;
      if (kind == kinds.end()) {
        kinds.push_back({side, reading});
      } else {
        ++kind->more;
      }
    }
  }
  return kinds;
}

/// Whether the side has Inf in one of these tensors where its true value is finite.
bool has_own_inf(const Replayer& replayer, const Recording& true_tensors, const Names& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (!true_tensors.contains(name)) return false;
    const Tensor due = load(true_tensors, name);
    const Tensor got = replayer.recorded(name);
    for (std::int64_t i = 0; i < got.size() && got.size() == due.size(); ++i) {
      if (std::isinf(got.at(i)) && std::isfinite(due.at(i))) return true;
    }
    return false;
  });
}

/// A step's result on its true inputs, by the side's readings. A point that only the side's own inputs open, as after
/// an overflow or a wrong operator, is not met here, and so excuses nothing.
Tensor answered(ReplayedSide& replayed, const Check& check, const Recording& true_tensors, const Tensor& computed) {
  Replayer& replayer = replayed.replayer;
  Scenario scenario = replayer.scenario(check.tensor);
  scenario.leaves = replayed.truth.lookup_in(true_tensors);
  Tensor got = replayer.recorded(check.tensor);
  try {
    // An error that came from earlier nodes is not taken over: nor is an Inf that an open order has only moved.
    if (same_extents(computed.shape(), got.shape())) got = replayer.injector(check.tensor, replayed.spill)(computed);
    if (got.dtype() == DType::f64 && has_own_inf(replayer, true_tensors, replayer.leaves_of(scenario.nodes))) {
      got = rounded_to(got, DType::f64);
      for (double& value : got.writable<double>()) value = std::isinf(value) ? 0 : value;
    }
    return converted(with_readings(replayed.truth, scenario, check.readings, got), computed.dtype());
  } catch (const std::runtime_error&) {
    // The true inputs do not fit these readings.
    return computed;
  }
}

/// The failing goals as exact computes them with the side's answers in these steps. Drops the steps where those
/// change nothing.
std::optional<TensorMap> truth_by(ReplayedSide& replayed, std::vector<const Check*>& checks) {
  // The true inputs of a step follow from the answers before it.
  Recording true_tensors = replayed.truth.tensors;
  const auto kept = [&](const std::string& name, const Tensor& value) {
    true_tensors[name] = replayed.spill.keep(name, value);
    return value;
  };
  std::set<const Check*> idle;
  const Edges& edges = replayed.truth.edges;
  NodeList readers;
  for (const Check* check : checks) std::ranges::copy(edges.consumers(check->tensor), std::back_inserter(readers));
  const NameSet later = edges.tensors_after(readers);
  Alterations answers;
  for (const Check* check : checks) {
    for (const std::string& leaf : replayed.replayer.leaves_of(check->nodes)) {
      if (later.contains(leaf)) answers.emplace(leaf, [&, leaf](const Tensor& value) { return kept(leaf, value); });
    }
    answers[check->tensor] = [&, check](const Tensor& computed) {
      const Tensor result = answered(replayed, *check, true_tensors, computed);
      if (result.shape() == computed.shape() &&
          std::equal(result.data(), result.data() + result.byte_size(), computed.data())) {
        idle.insert(check);
      }
      return kept(check->tensor, result);
    };
  }
  std::optional<TensorMap> goals = replayed.truth.simulate(answers, replayed.failing);
  std::erase_if(checks, [&](const Check* check) { return idle.contains(check); });
  return goals;
}

}  // namespace

Names OpenPoints::excuse(ReplayedSide& replayed, Facts& notes) {
  std::vector<const Check*> checks;
  for (const Check& check : replayed.checks) {
    if (check.outcome == Check::Outcome::healthy && !check.readings.empty()) checks.push_back(&check);
  }
  for (const OtherReading& reading : readings_of(checks, replayed.side.which)) notes.emplace_back(OpenFact{reading});
  if (checks.empty() || replayed.failing.empty()) return {};

  Names excused;
  for (const auto& [goal, due] : truth_by(replayed, checks).value_or(TensorMap{})) {
    const std::optional<Metrics> metrics = measure_output(due, replayed.side.outputs.at(goal));
    if (!metrics || !replayed.requirement.met_by(*metrics)) continue;
    excused.push_back(goal);
    std::erase(replayed.failing, goal);
  }
  std::erase_if(checks, [&](const Check* check) { return !replayed.reaches(check->tensor, excused); });
  std::ranges::copy(readings_of(checks, replayed.side.which), std::back_inserter(readings_));
  if (first_tensor_.empty() && !checks.empty()) first_tensor_ = checks.front()->tensor;
  return excused;
}

Finding OpenPoints::finding_for(const Names& outputs) const {
  Finding finding =
      unmeasured_finding(Gap::reference, first_tensor_, OpenFact{open_facts::LeftOpen{outputs, readings_}});
  for (const OtherReading& each : readings_) {
    if (std::ranges::count(finding.nodes, each.reading.node) == 0) finding.nodes.push_back(each.reading.node);
  }
  return finding;
}

std::optional<Finding> find_nan_of_model(const Truth& truth, const TensorRow& output) {
  if (!output.metrics || output.metrics->reference.nan_count == 0 || output.metrics->target.nan_count == 0)
    return std::nullopt;
  const auto holds_nan = [&](const std::string& name) {
    const auto weight = truth.model.graph.initializers.find(name);
    const bool is_weight = weight != truth.model.graph.initializers.end();
    if (!is_weight && !truth.tensors.contains(name)) return false;
    const Tensor values = is_weight ? weight->second : load(truth.tensors, name);
    return measure(values, values).reference.nan_count > 0;
  };
  if (!holds_nan(output.name)) return std::nullopt;
  std::string tensor = output.name;
  while (const std::optional<std::size_t> maker = truth.edges.producer(tensor)) {
    const Node& node = truth.node(*maker);
    const Names reads = node.reads();
    if (const auto source = std::ranges::find_if(reads, holds_nan); source != reads.end()) {
      tensor = *source;
      continue;
    }
    if (traits::is_exact(truth.model, node) || traits::has_limited_domain(node)) break;
    Finding finding = unmeasured_finding(
        Gap::inputs, tensor, OpenFact{open_facts::ModelMakesNan{output.name, output.metrics->target.nan_count}});
    finding.nodes = {node.name};
    return finding;
  }
  return std::nullopt;
}

}  // namespace whydiff
