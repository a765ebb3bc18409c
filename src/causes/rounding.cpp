#include "causes/rounding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/first_loss.h"
#include "causes/shares.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "findings/region.h"
#include "ir/operators.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// Each candidate costs a run.
constexpr std::size_t kMostAmplifiers = 24;
constexpr std::size_t kMostFlips = 64;

struct Amplifier {
  const Check* check;
  Metrics metrics;
  double input_error;
  bool flips;
};

Names among(Names names, const Names& allowed) {
  const NameSet set(allowed.begin(), allowed.end());
  std::erase_if(names, [&](const std::string& name) { return !set.contains(name); });
  return names;
}

/// An attention mask adds huge numbers to some scores, beside which no error in the others would show.
std::optional<Metrics> measure_without_masks(const Tensor& truth, const Tensor& got) {
  std::optional<Metrics> whole = measure_alike(truth, got);
  if (!whole || !is_float(truth.dtype()) || whole->non_finite_mismatches > 0) return whole;
  const double mask_limit = whole->reference.min / 2;
  Tensor expected = rounded_to(truth, DType::f64);
  Tensor actual = rounded_to(got, DType::f64);
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (expected.values<double>()[i] < mask_limit) expected.writable<double>()[i] = actual.writable<double>()[i] = 0;
  }
  const double rest = peak_of(expected);
  return rest > 0 && rest * thresholds::kSmallValueRatio < -mask_limit ? measure_alike(expected, actual) : whole;
}

class RoundingSearch {
 public:
  RoundingSearch(Examination& examination, Names goals)
      : examination_(examination),
        truth_(examination.truth),
        replayer_(examination.replayer),
        goals_(std::move(goals)) {
    const Names upstream = outputs_of(truth_.model.graph, truth_.edges.nodes_behind(goals_));
    const NameSet relevant(upstream.begin(), upstream.end());
    for (const Check& check : examination.checks) {
      if (check.outcome != Check::Outcome::healthy || !relevant.contains(check.tensor)) continue;
      checks_[check.tensor] = &check;
      const bool is_integer = truth_.facts.contains(check.tensor) && !is_float(truth_.facts.at(check.tensor).type);
      const bool may_err = check.score > 0 || is_integer || !check.events.empty() || !check.reason.empty();
      if (may_err) add_error(check.tensor);
    }
    for (const ValueInfo& input : truth_.model.graph.inputs) add_error(input.name);
  }

  std::vector<Finding> findings() {
    goals_ = failing_with(errors_);
    tips_steps_ = std::ranges::any_of(truth_.edges.nodes_behind(goals_),
                                      [&](std::size_t position) { return traits::quantizes(truth_.node(position)); });
    std::vector<Finding> found;
    for (const Amplifier& amplifier : amplifiers()) {
      if (goals_.empty()) break;
      const std::string& tensor = amplifier.check->tensor;
      const auto follows = [&](const Finding& earlier) { return examination_.reaches(earlier.tensor, {tensor}); };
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
    if (metrics && metrics->unequal_count > 0) errors_[tensor] = replayer_.injector(tensor, examination_.spill);
  }

  static std::function<Tensor(const Tensor&)> replacing_by(const Tensor& tensor) {
    return [tensor](const Tensor& computed) {
      if (tensor.size() != computed.size()) return tensor;
      return converted(tensor, is_float(computed.dtype()) ? DType::f64 : computed.dtype()).reshaped(computed.shape());
    };
  }

  Names failing_with(const Alterations& alterations, const Harm& control = {}) const {
    report_progress("following the rounding errors");
    return among(examination_.failing_with(alterations, control).value_or(Names{}), goals_);
  }

  DType storage_of(const std::string& tensor) const {
    return replayer_.arithmetic().storage_of(truth_.facts.at(tensor).type);
  }

  /// The goals that the side's version of this tensor spoils, and mere rounding of it does not.
  Names spoiled_by(const std::string& tensor) const {
    const Alterations replacement{{tensor, replacing_by(replayer_.recorded(tensor))}};
    if (failing_with(replacement).empty()) return {};
    return failing_with(replacement, examination_.harm_of_rounding({tensor}, storage_of(tensor)));
  }

  /// The operators whose inputs are good and whose result is much worse, in execution order.
  std::vector<Amplifier> amplifiers() const {
    std::vector<Amplifier> found;
    for (const Check& check : examination_.checks) {
      const std::optional<Metrics> metrics =
          checks_.contains(check.tensor) ? against_truth(check.tensor) : std::nullopt;
      const auto any_node = [&](const auto& test) {
        return std::ranges::any_of(check.nodes, [&](std::size_t position) { return test(truth_.node(position)); });
      };
      if (!metrics || metrics->unequal_count == 0 || check.quantized || any_node(traits::quantizes)) continue;
      double input_error = format_of(storage_of(check.tensor)).unit_roundoff;
      bool inputs_good = true;
      for (const std::string& leaf : replayer_.leaves_of(check.nodes)) {
        const std::optional<Metrics> before = against_truth(leaf);
        // An integer that is one level off has already tipped, which is the quantizer's doing.
        const bool has_tipped = before && !is_float(before->reference.dtype) && before->unequal_count > 0;
        inputs_good = inputs_good && before && !has_tipped && examination_.requirement.met_by(*before);
        if (before) input_error = std::max(input_error, error_level(*before));
      }
      const bool flips = any_node(traits::has_steps);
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
    const Finding place = examination_.finding_at(check, finding.cause);
    std::tie(finding.nodes, finding.tensor, finding.wrong_side) = std::tie(place.nodes, place.tensor, place.wrong_side);
    finding.evidence.insert(finding.evidence.begin(), place.evidence.begin(), place.evidence.end());
    return finding;
  }

  Finding describe(const Amplifier& amplifier, const Names& spoiled) const {
    const Check& check = *amplifier.check;
    const Metrics& metrics = amplifier.metrics;
    const bool is_non_finite = metrics.non_finite_mismatches > 0;
    if (const auto saturation = is_non_finite ? saturation_at(check, metrics) : std::nullopt) return *saturation;
    Finding finding = examination_.finding_at(check, is_non_finite ? Cause::non_finite : Cause::ill_conditioned);
    const bool alone = finding.nodes.size() == 1;
    const bool cancels =
        alone && is_op(truth_.node(check.nodes.back()), {"Add", "Sub", "Sum", "Mean", "MatMul", "Gemm", "Conv",
                                                         "ReduceSum", "ReduceMean", "CumSum", "LayerNormalization"});
    const std::string kind = amplifier.flips ? "near-tie" : cancels ? "cancellation" : "sensitivity";
    const std::string how = amplifier.flips ? "tips a near tie or a threshold"
                            : is_non_finite
                                ? "leaves its domain"
                                : fmt::format("grows {:.3g} times{}", error_level(metrics) / amplifier.input_error,
                                              cancels ? ", as nearly equal terms cancel" : "");
    finding.summary = fmt::format("{} ({:.2g}) {}: {}.",
                                  alone ? "The operator is right, but the rounding that it inherits"
                                        : "This group is within its wide rounding budget, but the error of its inputs",
                                  amplifier.input_error, how, error_text(metrics));
    finding.examples = examples_of(metrics);
    finding.evidence.insert(
        finding.evidence.end(),
        {{"kind", kind}, {"input_error", amplifier.input_error}, {"output_error", error_level(metrics)}});

    Alterations healed = errors_;
    healed[check.tensor] = replacing_by(load(truth_.tensors, check.tensor));
    const bool cures = among(failing_with(healed), spoiled).empty();
    finding.confirmed = true;
    finding.details.push_back(fmt::format("Confirmed: with only this tensor put into an exact run, {} fails too{}.",
                                          outputs_text(spoiled),
                                          cures ? "; with only this tensor corrected, it passes" : ""));
    finding.advice =
        amplifier.flips
            ? "Compare the scores before this operator instead of its choice, or compute them in higher precision."
            : "Compute this operator and those that feed it in higher precision, or rewrite the formula so that it is "
              "stable.";
    return finding;
  }

  Finding describe_accumulation() const {
    const std::vector<Share> shares = largest_shares(truth_, errors_, goals_);
    const auto nodes_of = [&](const std::string& tensor) {
      return checks_.contains(tensor) ? checks_.at(tensor)->nodes : NodeList{};
    };
    // A dump may be quantized although its model is not. In a quantized model, rounding reaches the outputs as steps.
    const bool on_grid = std::ranges::any_of(checks_, [](const auto& entry) { return entry.second->quantized; });
    Finding finding{on_grid || tips_steps_ ? Cause::quantization : Cause::accumulated_rounding};
    finding.wrong_side = examination_.side.which;
    finding.confirmed = true;
    const std::string_view type = name_of(replayer_.precision());
    const std::string how =
        on_grid       ? "8-bit quantization errors add up"
        : tips_steps_ ? fmt::format("{} rounding tips quantized values over a step, and the steps add up", type)
                      : fmt::format("legal {} rounding errors add up", type);
    finding.summary = fmt::format("No operator is shown wrong, but {} until {} fails. The largest shares:", how,
                                  outputs_text(goals_));
    describe_shares(
        truth_, shares, nodes_of, [](const Share&, Evidence&) { return std::string(); }, finding);
    finding.details.emplace_back("Confirmed: with the operators' measured errors put into an exact run, it fails too.");
    finding.advice =
        on_grid ? "Keep these layers in float, or calibrate them again."
        : tips_steps_
            ? "No two devices will agree closely on this model. Judge it against the float model instead, with "
              "that as MODEL and this one as --target-model."
            : "Keep these nodes in f32, or loosen the requirement if the application tolerates this error.";
    return finding;
  }

  Examination& examination_;
  Truth& truth_;
  Replayer& replayer_;
  Names goals_;
  std::map<std::string, const Check*> checks_;
  Alterations errors_;
  /// Whether a quantizer lies before the goals.
  bool tips_steps_ = false;
};

}  // namespace

std::vector<Finding> explain_rounding(Examination& examination, Names goals) {
  return RoundingSearch(examination, std::move(goals)).findings();
}

}  // namespace whydiff
