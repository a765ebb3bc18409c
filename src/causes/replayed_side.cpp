#include "causes/replayed_side.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "causes/permitted.h"
#include "device/mixed_types.h"
#include "device/simulation.h"
#include "exact/traits.h"
#include "findings/placement.h"
#include "metrics/alike.h"
#include "metrics/output.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

/// A side whose nodes have providers also knows which one was asked for.
std::string main_provider(const Side& side) { return side.identity.placement ? side.identity.placement->asked : ""; }

/// What this provider computed. Nodes of unknown place count as the main one's.
Recording computed_by(const std::string& provider, const Truth& truth, const Side& side) {
  const std::string main = main_provider(side);
  Recording own = side.tensors;
  std::erase_if(own, [&](const auto& tensor) {
    const std::optional<std::size_t> maker = truth.edges.producer(tensor.first);
    const auto place = maker ? side.ran_on.find(truth.node(*maker).outputs[0]) : side.ran_on.end();
    return provider != (place == side.ran_on.end() ? main : place->second);
  });
  return own;
}

std::vector<Replayer::Partition> other_partitions(const Truth& truth, const Side& side) {
  std::map<std::string, NameSet> nodes;
  for (const auto& [node, provider] : side.ran_on) nodes[provider].insert(node);
  nodes.erase(main_provider(side));
  std::vector<Replayer::Partition> partitions;
  for (auto& [provider, own] : nodes) {
    const DType precision =
        prevailing_precision(truth, computed_by(provider, truth, side), side.cleared.apparent).value_or(DType::f32);
    partitions.push_back({provider, std::make_shared<const NameSet>(std::move(own)), {number_of(precision)}});
  }
  return partitions;
}

std::map<std::string, Check> checks_that_hold(const Replayer& replayer, const Cleared& cleared) {
  const bool is_same = replayer.rules().device == cleared.device && replayer.others().empty();
  return is_same ? cleared.checks : std::map<std::string, Check>{};
}

}  // namespace

Replayer::Rules rules_for(const Truth& truth, const Side& side, const Options& options) {
  const Identity& identity = side.identity;
  if (side.is_as_declared) {
    return {.device = {number_of(identity.precision.value_or(DType::f32))},
            .storage_given = true,
            .is_dump = false,
            .keeps_wide_types = true,
            .may_have_habits = side.may_have_habits};
  }
  Replayer::Rules rules{.device = running(truth.model, identity.arithmetic.value_or(DeviceModel{})),
                        .storage_given = options.precision && side.which == WrongSide::target,
                        .is_dump = !side.spec,
                        .storage_known = identity.precision.has_value(),
                        .default_level = default_accuracy_level(side)};
  if (!identity.arithmetic || rules.storage_given) {
    const auto precision =
        identity.precision
            ? identity.precision
            : prevailing_precision(truth, computed_by(main_provider(side), truth, side), side.cleared.apparent);
    rules.device.storage = number_of(precision.value_or(DType::f32));
  }
  rules.keeps_wide_types = side.spec && side.spec->runtime == RuntimeKind::emulate &&
                           mixes_types(truth.model, dtype_of(rules.device.storage));
  return rules;
}

ReplayedSide::ReplayedSide(Truth& model_truth, Side& examined, const Options& given, Spill& store)
    : truth(model_truth),
      side(examined),
      options(given),
      spill(store),
      replayer(truth, side.tensors, rules_for(truth, side, options), other_partitions(truth, side)),
      checks(replayer.check_all(checks_that_hold(replayer, side.cleared))),
      requirement(given.requirement) {
  const auto checks_of = [&](const Replayer::Partition* partition) {
    std::vector<Check> own = checks;
    std::erase_if(own, [&](const Check& check) { return replayer.partition_of(check.nodes) != partition; });
    return own;
  };
  side.identity.arithmetic = prevailing_arithmetic(checks_of(nullptr), replayer.arithmetic().device);
  for (const Replayer::Partition& other : replayer.others()) {
    const std::vector<Check> own = checks_of(&other);
    // Shapes and copies show no arithmetic.
    if (std::ranges::all_of(own, [](const Check& check) { return check.work.arithmetic.empty(); })) continue;
    side.identity.other_arithmetic[other.provider] =
        prevailing_arithmetic(own, other.habits.describe(other.device, truth, {}));
  }
  side.identity.precision = replayer.precision();
  // A device that ran nothing has shown no arithmetic.
  if (auto& others = side.identity.other_arithmetic; ran_elsewhere(side.identity) && !others.empty())
    side.identity.arithmetic = others.extract(others.begin()).mapped();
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

}  // namespace whydiff
