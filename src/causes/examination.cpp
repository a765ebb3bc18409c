#include "causes/examination.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "device/mixed_types.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

/// So many kinds of operator are not all wrong at once: the precision is.
constexpr std::size_t kKindsThatDoubtPrecision = 3;

std::optional<DType> detect_precision(const Truth& truth, const Recording& recording) {
  std::vector<std::optional<DType>> apparent;
  for (const auto& [name, entry] : recording) {
    // A tensor that the model declares narrow, or casts from such a one, says nothing about the device.
    const std::optional<std::size_t> maker = truth.edges.producer(name);
    if (!truth.facts.contains(name) || size_of(truth.facts.at(name).type) < 4 || !maker ||
        truth.node(*maker).op_type == "Cast")
      continue;
    if (const auto metrics = measure_alike(load(truth.tensors, name), entry.open()->load())) {
      apparent.push_back(apparent_precision(metrics->target, metrics->reference));
    }
  }
  return prevailing_precision(apparent);
}

void note_wide_tensors(const Truth& truth, const Side& side, Facts& notes) {
  std::int64_t floats = 0;
  std::int64_t wide = 0;
  for (const auto& [name, facts] : truth.facts) {
    if (!is_float(facts.type) || truth.folded.contains(name)) continue;
    ++floats;
    wide += size_of(facts.type) > 2 ? 1 : 0;
  }
  if (wide == 0) return;
  notes.push_back(fmt::format("The model mixes types, so {} left {} of {} as wide as it declares them.",
                              side.identity.label, with_commas(wide), counted(floats, "float tensor")));
}

std::size_t wrong_kinds(const Truth& truth, const std::vector<Check>& checks) {
  NameSet kinds;
  for (const Check& check : checks) {
    if (check.outcome == Check::Outcome::wrong) kinds.insert(truth.node(check.nodes.back()).op_type);
  }
  return kinds.size();
}

Tensor with_digits_of(DType type, const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return tensor;
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) value = round_to_digits(type, value);
  return result;
}

}  // namespace

Examination::Examination(Truth& model_truth, Side& examined, const Options& given, Spill& store)
    : truth(model_truth),
      side(examined),
      options(given),
      spill(store),
      replayer(truth, {}, {}),
      requirement(given.requirement) {
  const bool known = side.identity.precision.has_value();
  const bool keeps_wide_types = side.spec && side.spec->runtime == RuntimeKind::emulate &&
                                mixes_types(truth.model, dtype_named(side.spec->device).value());
  if (keeps_wide_types) note_wide_tensors(truth, side, notes);
  const auto replay_at = [&](DType precision) {
    Replayer fresh(truth, side.tensors,
                   {precision, options.precision && side.which == WrongSide::target, !side.spec, keeps_wide_types});
    std::vector<Check> results = fresh.check_all();
    return std::pair(std::move(fresh), std::move(results));
  };
  std::tie(replayer, checks) =
      replay_at(known ? *side.identity.precision : detect_precision(truth, side.tensors).value_or(DType::f32));

  const std::size_t kinds = wrong_kinds(truth, checks);
  const auto wrong_count = std::ranges::count(checks, Check::Outcome::wrong, &Check::outcome);
  if (!known && size_of(replayer.precision()) > 2 && kinds >= kKindsThatDoubtPrecision &&
      3 * wrong_count >= checks.size()) {
    for (const DType narrow : {DType::f16, DType::bf16}) {
      auto attempt = replay_at(narrow);
      if (wrong_kinds(truth, attempt.second) >= kKindsThatDoubtPrecision) continue;
      std::tie(replayer, checks) = std::move(attempt);
      notes.push_back(
          fmt::format("The {}'s values are not {} numbers, but its operators are only that precise, so it was "
                      "judged as {}. --precision overrides this.",
                      name_of(side.which), name_of(narrow), name_of(narrow)));
      break;
    }
  }
  side.identity.precision = replayer.precision();
  side.tensors = replayer.recording();
}

Names Examination::failing_in(const TensorMap& outputs) const {
  Names names;
  for (const std::string& goal : goals) {
    if (!outputs.contains(goal) || !truth.tensors.contains(goal)) continue;
    const std::optional<Metrics> metrics = measure_alike(load(truth.tensors, goal), outputs.at(goal));
    if (!metrics || !requirement.met_by(*metrics)) names.push_back(goal);
  }
  return names;
}

std::optional<Names> Examination::failing_with(const Alterations& alterations, const Harm& control) const {
  const std::optional<TensorMap> outputs = truth.simulate(alterations, failing);
  if (!outputs) return std::nullopt;
  Names names = failing_in(*outputs);
  std::erase_if(names, [&](const std::string& goal) {
    const auto harm =
        control.contains(goal) ? measure_alike(load(truth.tensors, goal), outputs->at(goal)) : std::nullopt;
    if (!harm) return false;
    Metrics ours = *harm;
    Metrics theirs = control.at(goal);
    // Where steps tip, chance decides how bad the worst part is, so the whole counts if it fails.
    if (ours.relative_l2 > requirement.max_relative_l2) ours.parts = theirs.parts = {};
    return error_level(ours) <= thresholds::kBeyondRoundingRatio * error_level(theirs);
  });
  return names;
}

Harm Examination::harm_of_rounding(const Names& tensors, DType type) const {
  Alterations alterations;
  const auto round = std::bind_front(with_digits_of, type);
  NodeList readers;
  for (const std::string& tensor : tensors) {
    alterations[tensor] = round;
    std::ranges::copy(truth.edges.consumers(tensor), std::back_inserter(readers));
  }
  const NameSet later = truth.edges.tensors_after(readers);
  for (const Node& node : truth.model.graph.nodes) {
    if (traits::quantizes(node) && later.contains(node.inputs.at(0))) alterations[node.inputs[0]] = round;
  }
  Harm harm;
  for (const auto& [goal, output] : truth.simulate(alterations, failing).value_or(TensorMap{})) {
    const auto metrics = truth.tensors.contains(goal) ? measure_alike(load(truth.tensors, goal), output) : std::nullopt;
    if (metrics) harm[goal] = *metrics;
  }
  return harm;
}

bool Examination::reaches(const std::string& tensor, const Names& wanted) const {
  const NameSet after = truth.edges.tensors_after(truth.edges.consumers(tensor));
  return std::ranges::any_of(wanted, [&](const std::string& goal) { return goal == tensor || after.contains(goal); });
}

NodeList Examination::suspects_in(const Check& check) const {
  NodeList nodes = check.nodes;
  if (nodes.size() == 1) return nodes;
  for (const Check& other : checks) {
    // A recorded tensor's own check clears its node only when alone, not when fused.
    if (other.outcome != Check::Outcome::healthy || other.tensor == check.tensor) continue;
    std::erase_if(nodes, [&](std::size_t position) {
      return position != check.nodes.back() && position != other.nodes.back() &&
             std::ranges::binary_search(other.nodes, position);
    });
  }
  return nodes;
}

Finding Examination::finding_at(const Check& check, Cause cause) const {
  Finding finding{cause, truth.node_names(suspects_in(check)), check.tensor};
  finding.wrong_side = side.which;
  if (!check.nodes.empty()) finding.evidence.push_back({"op_type", truth.node(check.nodes.back()).op_type});
  return finding;
}

std::string outputs_text(const Names& outputs) {
  Names quoted;
  for (const std::string& name : outputs) quoted.push_back(fmt::format("\"{}\"", name));
  return fmt::format("output{} {}", outputs.size() == 1 ? "" : "s", listed(quoted, 3));
}

}  // namespace whydiff
