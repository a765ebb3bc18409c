#include "causes/examination.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "device/mixed_types.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "metrics/output.h"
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
    const std::optional<Metrics> metrics = measure_output(load(truth.tensors, goal), outputs.at(goal));
    if (!metrics || !requirement.met_by(*metrics)) names.push_back(goal);
  }
  return names;
}

bool Examination::reaches(const std::string& tensor, const Names& wanted) const {
  const NameSet after = truth.edges.tensors_after(truth.edges.consumers(tensor));
  return std::ranges::any_of(wanted, [&](const std::string& goal) { return goal == tensor || after.contains(goal); });
}

}  // namespace whydiff
