#include "twins/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/faults.h"
#include "causes/replayed_side.h"
#include "causes/shares.h"
#include "findings/region.h"
#include "ir/origin.h"
#include "metrics/alike.h"
#include "metrics/metrics.h"
#include "replay/expectation.h"
#include "replay/precision.h"
#include "twins/changes.h"

namespace whydiff {
namespace {

/// A change explains a tensor if making it in the original leaves at most this share of the error.
constexpr double kErrorLeft = 0.7;
/// Less than this is what folding constants in f32 leaves.
constexpr double kLeastChange = 1e-4;
/// Converters swap an operator for an approximation of it, such as GELU's, that is good to this.
constexpr double kLeastRewrite = 2e-3;
/// The outputs show an error if they follow its effect by at least this factor. They cannot show one whose effect is
/// below the second share of their own error.
constexpr double kLeastFollowed = 0.5;
constexpr double kLeastVisibleShare = 0.25;

std::optional<twin_facts::AttributeValue> plain_value(const std::optional<Attribute>& attribute) {
  if (!attribute) return std::nullopt;
  return std::visit(
      []<typename T>(const T& value) -> twin_facts::AttributeValue {
        if constexpr (std::is_constructible_v<twin_facts::AttributeValue, std::in_place_type_t<T>, T>) return value;
        return {};
      },
      *attribute);
}

twin_facts::Change fact_of(const TwinChange& change) {
  if (!change.weight)
    return twin_facts::ChangedAttribute{change.name, plain_value(change.attribute),
                                        plain_value(change.original_attribute)};
  if (change.weight->size() == 1)
    return twin_facts::ChangedConstant{change.name, change.weight->at(0), change.original_weight.at(0)};
  return twin_facts::ChangedWeight{change.name, measure(change.original_weight, *change.weight),
                                   peak_of(*change.weight) == 0};
}

/// `to` less `from`, where both are finite.
Tensor difference(const Tensor& to, const Tensor& from) {
  Tensor result = rounded_to(to, DType::f64);
  const Tensor wide = converted(from, DType::f64);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    double& value = result.writable<double>()[i];
    value = std::isfinite(value - wide.values<double>()[i]) ? value - wide.values<double>()[i] : 0;
  }
  return result;
}

class FaultSearch {
 public:
  FaultSearch(const Twin& twin, Truth& original, const Truth& converted, Spill& spill)
      : twin_(twin),
        original_(original),
        converted_(converted),
        spill_(spill),
        replayer_(original, matching_tensors(twin, original, converted), {}) {
    for (TwinChange& change : find_changes(twin, original, converted)) changes_.emplace(change.position, change);
    for (const auto& [name, entry] : replayer_.recording()) ends_.insert(twin.counterpart(name).tensor);
  }

  std::vector<TwinFault> faults() {
    for (const std::string& tensor : computed_tensors(original_.model.graph)) {
      if (!replayer_.recording().contains(tensor) || original_.edges.is_constant(tensor) ||
          original_.random_tensors.contains(tensor)) {
        continue;
      }
      try {
        examine(tensor);
      } catch (const std::runtime_error&) {
        // A group that cannot be evaluated is not shown to differ.
      }
    }
    return those_that_reach_outputs();
  }

 private:
  struct Suspect {
    std::string tensor;
    NodeList nodes;
    std::vector<const TwinChange*> changes;
    Metrics error;
  };

  void examine(const std::string& tensor) {
    const Scenario scenario = replayer_.scenario(tensor);
    Suspect suspect{tensor, scenario.nodes};
    for (const std::size_t position : scenario.nodes) {
      const auto [first, last] = changes_.equal_range(position);
      for (auto change = first; change != last; ++change) suspect.changes.push_back(&change->second);
    }
    const std::string& unquantized = twin_.counterpart(tensor).unquantized;
    const std::optional<DType> type =
        float_type_of(unquantized.empty() ? twin_.counterpart(tensor).tensor : unquantized);
    if (suspect.changes.empty() && !type) return;
    const Tensor kept = replayer_.recorded(tensor);
    if (level_between(load(original_.tensors, tensor), kept) <= kLeastChange) return;
    const Tensor due = evaluate(original_, scenario).tensor;
    const double level = level_between(due, kept);
    if (level <= kLeastChange || !same_extents(due.shape(), kept.shape())) return;
    suspect.error = measure(due, kept);
    std::erase_if(suspect.changes, [&](const TwinChange* change) { return !has_effect(scenario, *change, due); });
    if (suspect.changes.empty() ||
        !(level_between(with_changes(scenario, suspect.changes), kept) < kErrorLeft * level)) {
      suspect.changes.clear();
      // The grid may stand for a ReLU, so the values must be wrong on both sides of it.
      const bool is_wrong_before =
          unquantized.empty() || level_between(due, load(converted_.tensors, unquantized)) > kLeastRewrite;
      if (!type || level <= kLeastRewrite + grid_error(tensor, due) || !is_wrong_before) return;
      if (size_of(*type) == 2 && !is_beyond_rounding(scenario, *type)) return;
    }
    suspects_.push_back(std::move(suspect));
  }

  /// The coarsest type on the twin's way to this tensor from the earlier ones. Nothing if it is quantized on the way.
  std::optional<DType> float_type_of(const std::string& twin_tensor) const {
    const auto is_leaf = [&](const std::string& name) { return name != twin_tensor && ends_.contains(name); };
    const TensorMap& weights = converted_.model.graph.initializers;
    DType coarsest = DType::f32;
    for (const std::size_t position : converted_.edges.nodes_behind({twin_tensor}, is_leaf)) {
      const Node& node = converted_.node(position);
      if (converted_.interpreter.borrowed().contains(position) || has_rounded_weight(node)) return std::nullopt;
      for (const Names* names : {&node.inputs, &node.outputs}) {
        for (const std::string& name : *names) {
          const auto facts = converted_.facts.find(name);
          const DType type = facts != converted_.facts.end() ? facts->second.type
                             : weights.contains(name)        ? weights.at(name).dtype()
                                                             : DType::f32;
          if (size_of(type) < (is_float(type) ? 2 : 4) && type != DType::boolean) return std::nullopt;
          if (is_float(type)) coarsest = coarser(coarsest, type);
        }
      }
    }
    return coarsest;
  }

  bool is_beyond_rounding(const Scenario& scenario, DType type) {
    if (find_unfit_constant(original_, scenario.nodes, type)) return false;
    Replayer& narrow =
        narrow_.try_emplace(type, original_, replayer_.recording(), Replayer::Rules{{number_of(type)}}).first->second;
    return narrow.check(scenario.tensor).outcome == Check::Outcome::wrong;
  }

  /// As where a tool simulates a narrow type in f32.
  bool has_rounded_weight(const Node& node) const {
    const TensorMap& ours = original_.model.graph.initializers;
    const TensorMap& theirs = converted_.model.graph.initializers;
    return std::ranges::any_of(node.inputs, [&](const std::string& name) {
      return ours.contains(name) && theirs.contains(name) && ours.at(name).shape() == theirs.at(name).shape() &&
             size_of(theirs.at(name).dtype()) > 2 && !identical(ours.at(name), theirs.at(name));
    });
  }

  /// The relative error that rounding to the tensor's grid may give.
  double grid_error(const std::string& tensor, const Tensor& due) const {
    const std::string& scale = twin_.counterpart(tensor).scale;
    const TensorMap& weights = converted_.model.graph.initializers;
    if (scale.empty()) return 0;
    const SideStatistics values = measure(due, due).reference;
    return weights.contains(scale) ? peak_of(weights.at(scale)) / std::hypot(values.mean, values.deviation) : HUGE_VAL;
  }

  /// An attribute that was only spelled out, or that moved to an input, has none.
  bool has_effect(const Scenario& scenario, const TwinChange& change, const Tensor& due) const {
    try {
      return level_between(due, with_changes(scenario, {&change})) > 0;
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  Tensor with_changes(Scenario scenario, const std::vector<const TwinChange*>& changes) const {
    std::map<std::string, exact::Value> weights;
    for (const TwinChange* change : changes) {
      Node& node = scenario.substitutes.try_emplace(change->position, original_.node(change->position)).first->second;
      if (change->weight) {
        const DType type = change->original_weight.dtype();
        node.inputs[change->input] = fmt::format("whydiff_changed_{}", weights.size());
        weights.emplace(node.inputs[change->input], exact::Value(converted(*change->weight, type)));
      } else if (change->attribute) {
        node.attributes[change->name] = *change->attribute;
      } else {
        node.attributes.erase(change->name);
      }
    }
    scenario.leaves = [&weights, recorded = scenario.leaves](const std::string& name) {
      return weights.contains(name) ? weights.at(name) : recorded(name);
    };
    return evaluate(original_, scenario).tensor;
  }

  /// Whether the twin's outputs have the error that these alone would give. If not, later changes undo them, as where a
  /// factor was moved from one layer to the next. Nothing if the outputs cannot tell.
  std::optional<bool> reach_outputs(std::span<const Suspect> suspects, double& largest_effect) {
    Alterations errors;
    for (const Suspect& suspect : suspects) errors[suspect.tensor] = replayer_.injector(suspect.tensor, spill_);
    Names goals = names_of(original_.model.graph.outputs);
    std::erase_if(goals, [&](const std::string& goal) { return !replayer_.recording().contains(goal); });
    std::optional<bool> reach = false;
    for (const auto& [goal, output] : original_.simulate(errors, goals).value_or(TensorMap{})) {
      const Tensor truth = load(original_.tensors, goal);
      const Tensor kept = replayer_.recorded(goal);
      const double effect = level_between(truth, output);
      const double level = level_between(truth, kept);
      if (effect <= kLeastChange || level <= kLeastChange || !same_extents(truth.shape(), output.shape())) continue;
      largest_effect = std::max(largest_effect, effect);
      const Metrics both = measure(difference(output, truth), difference(kept, truth));
      const double followed = both.cosine * std::hypot(both.target.mean, both.target.deviation) /
                              std::hypot(both.reference.mean, both.reference.deviation);
      if (effect < kLeastVisibleShare * level) {
        reach.reset();
      } else if (followed >= kLeastFollowed || (std::isinf(effect) && std::isinf(level))) {
        return true;
      }
    }
    return reach;
  }

  std::vector<TwinFault> those_that_reach_outputs() {
    std::vector<TwinFault> faults;
    double effect = 0;
    if (suspects_.size() > 1 && reach_outputs(suspects_, effect) == false) return faults;
    for (std::size_t i = 0; i < suspects_.size() && i < kMostShareRuns; ++i) {
      effect = 0;
      const std::optional<bool> reach = reach_outputs({&suspects_[i], 1}, effect);
      if (reach != false) faults.push_back({suspects_[i].tensor, describe(suspects_[i], reach, effect)});
      if (faults.size() < kMostFaultsTried || i + 1 == suspects_.size()) continue;
      faults.back().finding.facts.emplace_back(TwinFact{twin_facts::Untried{suspects_.size() - i - 1}});
      break;
    }
    return faults;
  }

  Finding describe(const Suspect& suspect, std::optional<bool> reach, double effect) const {
    Finding finding{Cause::conversion, original_.node_names(suspect.nodes), suspect.tensor};
    finding.wrong_side = WrongSide::target;
    finding.confirmed = reach;
    if (suspect.changes.empty()) {
      finding.examples = examples_of(suspect.error);
    } else {
      const TwinChange& first = *suspect.changes.front();
      finding.nodes = {shown_name(original_.node(first.position))};
      if (first.weight) finding.tensor = first.name;
    }
    twin_facts::Differs differs{converted_.model.path, suspect.error, {}, effect};
    for (const TwinChange* change : suspect.changes) differs.changes.push_back(fact_of(*change));
    finding.facts.emplace_back(TwinFact{std::move(differs)});
    return finding;
  }

  const Twin& twin_;
  Truth& original_;
  const Truth& converted_;
  Spill& spill_;
  Replayer replayer_;
  std::map<DType, Replayer> narrow_;
  /// By the position of their node.
  std::multimap<std::size_t, TwinChange> changes_;
  /// The twin's names for the tensors that both have.
  NameSet ends_;
  std::vector<Suspect> suspects_;
};

}  // namespace

Recording matching_tensors(const Twin& twin, const Truth& original, const Truth& converted) {
  Recording tensors = twin.renamed(converted.tensors);
  std::erase_if(tensors, [&](const auto& entry) {
    const auto facts = original.facts.find(entry.first);
    const auto reader = entry.second.open();
    return facts == original.facts.end() || facts->second.shape != reader->shape() ||
           is_float(facts->second.type) != is_float(reader->dtype());
  });
  return tensors;
}

std::vector<TwinFault> find_twin_faults(const Twin& twin, Truth& original, const Truth& converted, Spill& spill) {
  return FaultSearch(twin, original, converted, spill).faults();
}

}  // namespace whydiff
