#include "judge/unseen.h"

#include <algorithm>
#include <cmath>

#include "core/thresholds.h"
#include "device/mixed_types.h"
#include "findings/facts/judge.h"
#include "findings/instances.h"
#include "findings/verdict.h"
#include "formats/table.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "ir/revision.h"
#include "metrics/alike.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using namespace judge_facts;
using Obstacle = Unreplayed::Obstacle;

/// Rounding gathers this many roundoffs for the root of each operator, and no more than the second in any model.
constexpr double kRoundoffsPerOperator = 8;
constexpr double kMostRoundoffs = 32;
/// Kernels reorder and approximate, which in a deep f32 model comes to this.
constexpr double kLeastTellingError = 1e-4;
/// A model that was converted, but for some nodes, has far more than this share of its values in the narrow type.
constexpr double kLeastNarrowShare = 0.05;

std::optional<Metrics> difference_at(const ReplayedSide& replayed, const Side& other, const std::string& tensor) {
  const Recording& expected = other.tensors.contains(tensor) ? other.tensors : replayed.truth.tensors;
  const Recording& got = replayed.side.tensors;
  if (!expected.contains(tensor) || !got.contains(tensor)) return std::nullopt;
  return measure_alike(load(expected, tensor), load(got, tensor));
}

Finding unreplayed_finding(const std::string& tensor, Unreplayed fact) {
  return unmeasured_finding(Gap::replay, tensor, JudgeFact{std::move(fact)});
}

/// Another provider leaves the operators that it lacks to the CPU's kernels.
bool runs_stand_in_kernel(const Side& side, const Node& node) {
  if (!side.spec || side.spec->runtime != RuntimeKind::onnxruntime) return false;
  const std::optional<Placement>& placement = side.identity.placement;
  return side.identity.device == "CPU" || (placement && std::ranges::count(placement->fallen_nodes, node.name) > 0);
}

NodeList nodes_behind_outputs(const Truth& truth, const Side& side) {
  Names goals;
  for (const auto& [name, tensor] : side.outputs) goals.push_back(name);
  return truth.edges.nodes_behind(goals);
}

/// No runtime stands in for a layer of IR, so one that exact lacks is judged only by the other side's result.
std::optional<Finding> find_self_judged_layers(const Truth& truth, const Side& reference, const Side& target) {
  if (!reference.spec || !target.spec || reference.spec->runtime != target.spec->runtime ||
      reference.identity.device != target.identity.device) {
    return std::nullopt;
  }
  NodeList nodes = nodes_behind_outputs(truth, target);
  std::erase_if(nodes, [&](std::size_t position) { return !truth.failures.contains(position); });
  if (nodes.empty()) return std::nullopt;
  NameSet kinds;
  for (const std::size_t position : nodes) kinds.insert(truth.node(position).origin.op_type);
  Finding finding = unmeasured_finding(Gap::reference, "", JudgeFact{SelfJudged{{kinds.begin(), kinds.end()}, true}});
  finding.nodes = truth.node_names(nodes);
  return finding;
}

}  // namespace

double rounding_over(std::size_t operators, DType precision) {
  const double roundoffs = std::min(kRoundoffsPerOperator * std::sqrt(operators), kMostRoundoffs);
  return std::max(roundoffs * format_of(precision).unit_roundoff, kLeastTellingError);
}

std::optional<Finding> find_unreplayed(const ReplayedSide& replayed, const Side& other) {
  const Truth& truth = replayed.truth;
  const DType precision = coarser(replayed.replayer.precision(), other.identity.precision.value_or(DType::f32));
  for (const Check& check : replayed.checks) {
    if (check.outcome != Check::Outcome::unchecked || truth.random_tensors.contains(check.tensor)) continue;
    // Recorded draws are taken as given.
    if (!check.nodes.empty() && std::ranges::binary_search(truth.random_nodes, check.nodes.back())) continue;
    const std::optional<Metrics> metrics = difference_at(replayed, other, check.tensor);
    // NaN that reaches an output fails it, and a mask's Inf does no harm.
    if (!metrics || metrics->non_finite_mismatches > 0) continue;
    double allowed = rounding_over(check.nodes.size(), precision);
    if (error_level(*metrics) <= allowed) continue;
    for (const std::string& leaf : replayed.replayer.leaves_of(check.nodes)) {
      const std::optional<Metrics> before = difference_at(replayed, other, leaf);
      if (before) allowed = std::max(allowed, thresholds::kIllConditionedGain * error_level(*before));
    }
    if (error_level(*metrics) <= allowed) continue;
    const bool lacks_input = std::ranges::any_of(
        truth.model.graph.inputs, [&](const ValueInfo& input) { return !replayed.side.tensors.contains(input.name); });
    Finding finding = unreplayed_finding(
        check.tensor, {*metrics, precision, lacks_input ? Obstacle::missing_input : Obstacle::operators, check.reason});
    finding.nodes = truth.node_names(check.nodes);
    return finding;
  }
  return std::nullopt;
}

std::optional<Finding> find_unreplayed(const Report& report, const Side& reference, const Side& target) {
  for (const TensorRow& row : report.tensors) {
    if (row.role != Role::output || !row.metrics || !reference.tensors.contains(row.name) ||
        !target.tensors.contains(row.name)) {
      continue;
    }
    const double printing = formats::printing_error(reference.tensors.at(row.name).origin) +
                            formats::printing_error(target.tensors.at(row.name).origin);
    // Digits that were cut hide the device's type, which may then be as narrow as f16.
    const DType precision = coarser(report.target.precision.value_or(DType::f16), DType::f16);
    if (printing > 0 && row.metrics->max_abs > printing &&
        error_level(*row.metrics) > rounding_over(SIZE_MAX, precision)) {
      return unreplayed_finding(row.name, {*row.metrics, precision, Obstacle::printed_digits});
    }
  }
  return std::nullopt;
}

std::optional<Finding> find_self_judged(const Truth& truth, const Side& reference, const Side& target) {
  if (truth.model.format == ModelFormat::openvino_ir) return find_self_judged_layers(truth, reference, target);
  NodeList nodes = nodes_behind_outputs(truth, target);
  std::erase_if(nodes, [&](std::size_t position) {
    const Node& node = truth.node(position);
    const bool is_unknown = truth.interpreter.borrowed().contains(position) || truth.failures.contains(position);
    const bool has_second_opinion = reference.is_vendor_runtime() && !runs_stand_in_kernel(reference, node);
    return !is_unknown || !runs_stand_in_kernel(target, node) || has_second_opinion ||
           std::ranges::binary_search(truth.random_nodes, position);
  });
  if (nodes.empty()) return std::nullopt;
  NameSet kinds;
  for (const std::size_t position : nodes) {
    const auto loan = truth.interpreter.borrowed().find(position);
    kinds.insert(loan == truth.interpreter.borrowed().end() ? truth.node(position).op_type : loan->second.op_type);
  }
  Finding finding = unmeasured_finding(Gap::reference, "", JudgeFact{SelfJudged{{kinds.begin(), kinds.end()}}});
  finding.nodes = truth.node_names(nodes);
  return finding;
}

std::optional<Finding> find_unseen_in_twin(const Truth& original, const Truth& twin, const Side& reference,
                                           const Side& target, const std::vector<TensorRow>& rows) {
  std::optional<Finding> self_judged = find_self_judged(twin, reference, target);
  if (!original.interpreter.borrowed().empty() && self_judged) return self_judged;
  // A twin that cannot be evaluated may hold its weights in f16, as OpenVINO's IR does.
  const DType precision =
      coarser(target.identity.precision.value_or(DType::f32), self_judged ? DType::f32 : DType::f16);
  const auto differs = std::ranges::find_if(rows, [&](const TensorRow& row) {
    return row.role == Role::output && row.metrics && error_level(*row.metrics) > rounding_over(SIZE_MAX, precision);
  });
  if (differs == rows.end()) return std::nullopt;
  if (self_judged || twin.failures.empty()) return self_judged;
  return unreplayed_finding(differs->name, {*differs->metrics, precision, Obstacle::twin_format});
}

std::optional<Finding> find_unemulated(const Truth& truth, const Side& side) {
  if (!side.spec || side.spec->runtime != RuntimeKind::emulate || has_metadata(truth.model, kChosenTypesKey) ||
      !mixes_types(truth.model, side.identity.precision.value_or(DType::f16))) {
    return std::nullopt;
  }
  // The sizes of the tensors inside If and Loop are not known.
  const auto has_subgraph = [](const Node& node) { return !subgraphs_of(node).empty(); };
  if (std::ranges::any_of(truth.model.graph.nodes, has_subgraph)) return std::nullopt;
  double values = 0;
  double narrow = 0;
  for (const auto& [name, facts] : truth.facts) {
    if (!is_float(facts.type) || truth.edges.is_constant(name)) continue;
    values += element_count(facts.shape);
    narrow += size_of(facts.type) <= 2 ? element_count(facts.shape) : 0;
  }
  if (narrow >= kLeastNarrowShare * values) return std::nullopt;
  return unmeasured_finding(Gap::precision, "", JudgeFact{BarelyEmulated{side.identity.label, narrow / values}});
}

void doubt_made_up_inputs(const Truth& truth, const std::string& tensor, std::vector<Finding>& findings) {
  const std::size_t maker = truth.edges.producer(tensor).value_or(0);
  const NameSet spoiled = truth.edges.tensors_after({maker});
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::all_of(tensors_of(instances_of(finding)),
                               [&](const std::string& name) { return spoiled.contains(name); });
  });
  Finding finding = unmeasured_finding(Gap::inputs, tensor, JudgeFact{OutsideDomain{}});
  finding.nodes = {shown_name(truth.node(maker))};
  findings.push_back(std::move(finding));
}

}  // namespace whydiff
