#include "causes/replayed_side.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "causes/permitted.h"
#include "device/mixed_types.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "metrics/output.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

Replayer::Rules rules_for(const Truth& truth, const Side& side, const Options& options) {
  const Identity& identity = side.identity;
  Replayer::Rules rules{.device = identity.arithmetic.value_or(DeviceModel{}),
                        .storage_given = options.precision && side.which == WrongSide::target,
                        .is_dump = !side.spec,
                        .storage_known = identity.precision.has_value(),
                        .default_level = default_accuracy_level(side)};
  if (!identity.arithmetic || rules.storage_given) {
    const auto precision = identity.precision ? identity.precision : prevailing_precision(truth, side.tensors);
    rules.device.storage = number_of(precision.value_or(DType::f32));
  }
  rules.keeps_wide_types = side.spec && side.spec->runtime == RuntimeKind::emulate &&
                           mixes_types(truth.model, dtype_of(rules.device.storage));
  return rules;
}

}  // namespace

ReplayedSide::ReplayedSide(Truth& model_truth, Side& examined, const Options& given, Spill& store)
    : truth(model_truth),
      side(examined),
      options(given),
      spill(store),
      replayer(truth, side.tensors, rules_for(truth, side, options)),
      checks(replayer.check_all()),
      requirement(given.requirement) {
  side.identity.arithmetic = prevailing_arithmetic(checks, replayer.arithmetic().device);
  side.identity.precision = replayer.precision();
  side.tensors = replayer.recording();
}

Names ReplayedSide::failing_in(const TensorMap& outputs) const {
  Names names;
  for (const std::string& goal : goals) {
    if (!outputs.contains(goal) || !truth.tensors.contains(goal)) continue;
    const std::optional<Metrics> metrics = measure_output(load(truth.tensors, goal), outputs.at(goal));
    if (!metrics || !requirement.met_by(*metrics)) names.push_back(goal);
  }
  return names;
}

bool ReplayedSide::reaches(const std::string& tensor, const Names& wanted) const {
  const NameSet after = truth.edges.tensors_after(truth.edges.consumers(tensor));
  return std::ranges::any_of(wanted, [&](const std::string& goal) { return goal == tensor || after.contains(goal); });
}

std::string outputs_text(const Names& outputs) {
  Names quoted;
  for (const std::string& name : outputs) quoted.push_back(fmt::format("\"{}\"", name));
  return fmt::format("output{} {}", outputs.size() == 1 ? "" : "s", listed(quoted, 3));
}

}  // namespace whydiff
