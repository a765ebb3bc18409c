#include "causes/rounding.h"

#include <algorithm>
#include <cmath>

#include "causes/approximation.h"
#include "causes/first_loss.h"
#include "causes/reruns.h"
#include "causes/shares.h"
#include "causes/suspects.h"
#include "core/thresholds.h"
#include "exact/traits.h"
#include "findings/facts/cause.h"
#include "findings/region.h"
#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

using namespace cause_facts;

/// Each candidate costs a run.
constexpr std::size_t kMostAmplifiers = 24;
constexpr std::size_t kMostFlips = 64;

struct Amplifier {
  const Check* check;
  Metrics metrics;
  double input_error;
  bool flips;
};

std::function<Tensor(const Tensor&)> replacing_by(const Tensor& tensor) {
  return [tensor](const Tensor& computed) {
    if (tensor.size() != computed.size()) return tensor;
    return converted(tensor, is_float(computed.dtype()) ? DType::f64 : computed.dtype()).reshaped(computed.shape());
  };
}

/// The side's values where they differ from the true ones by more than being stored in that type, and else the true.
Tensor without_storage_error(const Tensor& truth, const Tensor& got, DType storage) {
  if (!is_float(truth.dtype()) || truth.size() != got.size()) return got;
  Tensor result = rounded_to(got, DType::f64);
  const Tensor wide_truth = converted(truth, DType::f64);
  const std::span<double> values = result.writable<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double due = wide_truth.values<double>()[i];
    if (values[i] == round_to(storage, due)) values[i] = due;
  }
  return result;
}

class RoundingSearch {
 public:
  RoundingSearch(ReplayedSide& replayed, Names goals)
      : replayed_(replayed),
        truth_(replayed.truth),
        replayer_(replayed.replayer),
        suspects_(replayed),
        goals_(std::move(goals)) {
    const Names upstream = outputs_of(truth_.model.graph, truth_.edges.nodes_behind(goals_));
    const NameSet relevant(upstream.begin(), upstream.end());
    for (const Check& check : replayed.checks) {
      if (check.outcome != Check::Outcome::healthy || !relevant.contains(check.tensor)) continue;
      checks_[check.tensor] = &check;
      const bool is_integer = truth_.facts.contains(check.tensor) && !is_float(truth_.facts.at(check.tensor).type);
      const bool may_err =
          check.score > 0 || is_integer || !check.events.empty() || !check.work.arithmetic.empty() || check.is_fused;
      if (may_err) add_error(check.tensor);
    }
    for (const ValueInfo& input : truth_.model.graph.inputs) add_error(input.name);
  }

  std::vector<Finding> findings() {
    goals_ = Experiment(with({}, goals_)).spoiled_by(with(errors_, goals_));
    tips_steps_ = std::ranges::any_of(truth_.edges.nodes_behind(goals_),
                                      [&](std::size_t position) { return traits::quantizes(truth_.node(position)); });
    std::vector<Finding> found;
    if (auto coarse = find_approximation(replayed_, errors_, goals_)) found.push_back(std::move(*coarse));
    for (const Amplifier& amplifier : amplifiers()) {
      if (goals_.empty()) break;
      const std::string& tensor = amplifier.check->tensor;
      const auto follows = [&](const Finding& earlier) { return replayed_.reaches(earlier.tensor, {tensor}); };
      if (std::ranges::any_of(found, follows)) continue;
      const Names spoiled = spoiled_by(tensor);
      if (spoiled.empty()) continue;
      found.push_back(describe(amplifier, spoiled));
      std::erase_if(goals_, [set = NameSet(spoiled.begin(), spoiled.end())](const std::string& goal) {
        return set.contains(goal);
      });
    }
    if (!goals_.empty()) found.push_back(describe_accumulation());
    return found;
  }

 private:
  std::optional<Metrics> against_truth(const std::string& tensor) const {
    if (!truth_.tensors.contains(tensor) || !replayer_.recording().contains(tensor)) return std::nullopt;
    std::optional<Metrics> metrics = measure_without_masks(load(truth_.tensors, tensor), replayer_.recorded(tensor));
    if (!metrics) return metrics;
    // Tipped steps ruin some part of most tensors. An error beside an offset does its harm where that is taken away.
    std::erase_if(metrics->parts, [&](const Part& part) {
      return tips_steps_ || (part.is_centred && !truth_.edges.is_output(tensor));
    });
    return metrics;
  }

  void add_error(const std::string& tensor) {
    if (!truth_.tensors.contains(tensor) || !replayer_.recording().contains(tensor)) return;
    const std::optional<Metrics> metrics = measure_alike(load(truth_.tensors, tensor), replayer_.recorded(tensor));
    if (metrics && metrics->unequal_count > 0) errors_[tensor] = replayer_.injector(tensor, replayed_.spill);
  }

  Trial with(const Alterations& alterations, const Names& goals) const {
    return on_exact(truth_, alterations, goals, replayed_.requirement);
  }

  DType storage_of(const std::string& tensor) const {
    return replayer_.arithmetic().storage_of(truth_.facts.at(tensor).type);
  }

  bool has_node(const Check& check, bool (*trait)(const Node&)) const {
    return std::ranges::any_of(check.nodes, [&](std::size_t position) { return trait(truth_.node(position)); });
  }

  /// Whether the tensor is the first recorded one after a quantizer, so that a tipped step shows in it.
  bool is_stepped(const Check& check) const { return check.quantized || has_node(check, traits::quantizes); }

  /// What happens to a tensor whose operator amplifies no rounding: it is stored, and it inherits the steps that have
  /// tipped before it.
  Alterations without_amplifying(const std::string& tensor) const {
    Alterations control = mere_rounding(replayed_, {tensor});
    for (const std::string& earlier : outputs_of(truth_.model.graph, truth_.edges.nodes_behind({tensor}))) {
      if (!checks_.contains(earlier) || !truth_.tensors.contains(earlier) || !is_stepped(*checks_.at(earlier)))
        continue;
      control[earlier] = [this, earlier](const Tensor& computed) {
        const Tensor truth = load(truth_.tensors, earlier);
        return replacing_by(without_storage_error(truth, replayer_.recorded(earlier), storage_of(earlier)))(computed);
      };
    }
    return control;
  }

  Names spoiled_by(const std::string& tensor) const {
    return Experiment(with(without_amplifying(tensor), goals_))
        .spoiled_by(with({{tensor, replacing_by(replayer_.recorded(tensor))}}, goals_));
  }

  /// The relative error that the device's arithmetic gives a step which amplifies nothing.
  double own_rounding(const Check& check) const {
    const DeviceModel device = replayer_.scenario(check.tensor).arithmetic.device;
    const auto roundoff = [](std::optional<Number> number) {
      return format_of(number.value_or(Number::f64)).unit_roundoff;
    };
    return std::max({format_of(storage_of(check.tensor)).unit_roundoff, roundoff(device.weights),
                     check.work.multiplies ? roundoff(device.operands) : 0,
                     roundoff(device.accumulator) * std::sqrt(check.work.terms)});
  }

  /// The operators whose inputs are good and whose result is much worse, in execution order.
  std::vector<Amplifier> amplifiers() const {
    std::vector<Amplifier> found;
    for (const Check& check : replayed_.checks) {
      const std::optional<Metrics> metrics =
          checks_.contains(check.tensor) ? against_truth(check.tensor) : std::nullopt;
      if (!metrics || metrics->unequal_count == 0 || is_stepped(check)) continue;
      double input_error = own_rounding(check);
      bool inputs_good = true;
      for (const std::string& leaf : replayer_.leaves_of(check.nodes)) {
        const std::optional<Metrics> before = against_truth(leaf);
        // An integer that is one level off has already tipped, which is the quantizer's doing.
        const bool has_tipped = before && !is_float(before->reference.dtype) && before->unequal_count > 0;
        inputs_good = inputs_good && before && !has_tipped && replayed_.requirement.met_by(*before);
        if (before) input_error = std::max(input_error, error_level(*before));
      }
      const bool flips = has_node(check, traits::has_steps);
      const bool amplifies = error_level(*metrics) >= thresholds::kIllConditionedGain * input_error;
      if (inputs_good && (amplifies || (flips && !is_float(metrics->reference.dtype)))) {
        found.push_back({&check, *metrics, input_error, flips});
      }
    }
    if (found.size() > kMostAmplifiers) {
      std::ranges::stable_sort(found, std::greater(),
                               [](const Amplifier& one) { return std::pair(one.flips, error_level(one.metrics)); });
      const auto flips = std::min<std::size_t>(std::ranges::count(found, true, &Amplifier::flips), kMostFlips);
      const auto others = std::ranges::find(found, false, &Amplifier::flips);
      found.erase(found.begin() + flips, others);
      found.resize(std::min(found.size(), flips + kMostAmplifiers));
      std::ranges::sort(found, {}, &Amplifier::check);
    }
    return found;
  }

  /// A true Inf that the device stores as a finite value looks like an amplified error, and is none.
  std::optional<Finding> saturation_at(const Check& check, const Metrics& metrics) const {
    Finding finding =
        classify_onset(*reader_of(load(truth_.tensors, check.tensor)), *reader_of(replayer_.recorded(check.tensor)),
                       metrics, replayer_.precision(), true);
    if (!shows_saturation(finding)) return std::nullopt;
    const Finding place = suspects_.finding_at(check, finding.cause);
    std::tie(finding.nodes, finding.tensor, finding.wrong_side) = std::tie(place.nodes, place.tensor, place.wrong_side);
    finding.facts.insert(finding.facts.end(), place.facts.begin(), place.facts.end());
    return finding;
  }

  Finding describe(const Amplifier& amplifier, const Names& spoiled) const {
    const Check& check = *amplifier.check;
    const Metrics& metrics = amplifier.metrics;
    const bool is_non_finite = metrics.non_finite_mismatches > 0;
    if (const auto saturation = is_non_finite ? saturation_at(check, metrics) : std::nullopt) return *saturation;
    Finding finding = suspects_.finding_at(check, is_non_finite ? Cause::non_finite : Cause::ill_conditioned);
    const bool cancels = finding.nodes.size() == 1 && traits::may_cancel(truth_.node(check.nodes.back()));
    const Amplified::Kind kind = amplifier.flips ? Amplified::Kind::near_tie
                                 : cancels       ? Amplified::Kind::cancellation
                                                 : Amplified::Kind::sensitivity;
    Alterations corrected = errors_;
    corrected[check.tensor] = replacing_by(load(truth_.tensors, check.tensor));
    const std::optional<Experiment::Cure> cure = Experiment(with(errors_, spoiled)).cured_by(with(corrected, spoiled));
    const bool is_cured = cure && cure->cured.size() == spoiled.size();
    finding.facts.emplace_back(CauseFact{Amplified{kind, amplifier.input_error, metrics, spoiled, is_cured}});
    finding.examples = examples_of(metrics);
    finding.confirmed = true;
    return finding;
  }

  /// Puts in the side's version of the first quantized tensor that differs. Empty if none does.
  Alterations first_tipped() const {
    for (const Check& check : replayed_.checks) {
      if (checks_.contains(check.tensor) && errors_.contains(check.tensor) && is_stepped(check)) {
        return {{check.tensor, replacing_by(replayer_.recorded(check.tensor))}};
      }
    }
    return {};
  }

  Finding describe_accumulation() const {
    const auto nodes_of = [&](const std::string& tensor) {
      return checks_.contains(tensor) ? checks_.at(tensor)->nodes : NodeList{};
    };
    // A dump may be quantized although its model is not. In a quantized model, rounding reaches the outputs as steps.
    const bool on_grid = std::ranges::any_of(checks_, [](const auto& entry) { return entry.second->quantized; });
    Finding finding{on_grid || tips_steps_ ? Cause::quantization : Cause::accumulated_rounding};
    finding.wrong_side = replayed_.side.which;
    finding.confirmed = true;
    const Accumulated::Kind kind = on_grid       ? Accumulated::Kind::grid
                                   : tips_steps_ ? Accumulated::Kind::tipped_steps
                                                 : Accumulated::Kind::rounding;
    Accumulated fact{kind, replayer_.precision(), goals_, largest_shares(truth_, errors_, goals_)};
    // It may take several roundings together to tip a step, and then none has a share. The quantizer stands for them.
    if (tips_steps_ && (fact.shares.empty() || fact.shares[0].error < replayed_.requirement.max_relative_l2 / 10)) {
      if (const Alterations tipped = first_tipped(); !tipped.empty())
        fact.shares = largest_shares(truth_, tipped, goals_);
    }
    place_shares(truth_, nodes_of, fact.shares, finding);
    finding.facts.emplace_back(CauseFact{std::move(fact)});
    return finding;
  }

  ReplayedSide& replayed_;
  Truth& truth_;
  Replayer& replayer_;
  Suspects suspects_;
  Names goals_;
  std::map<std::string, const Check*> checks_;
  Alterations errors_;
  /// Whether a quantizer lies before the goals.
  bool tips_steps_ = false;
};

}  // namespace

std::vector<Finding> explain_rounding(ReplayedSide& replayed, Names goals) {
  return RoundingSearch(replayed, std::move(goals)).findings();
}

}  // namespace whydiff
