#include "reproducer/rig.h"

#include <algorithm>
#include <cmath>

#include "causes/failure.h"
#include "causes/passes.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/thresholds.h"
#include "device/simulation.h"
#include "exact/traits.h"
#include "findings/facts/search.h"
#include "metrics/metrics.h"
#include "platform/storage.h"

namespace whydiff {
namespace {

/// The allowance for one stage of the search. What has been found by then is kept.
constexpr int kMostTrials = 400;
constexpr std::chrono::seconds kLongestStage{90};
/// Covers the part of the budget that grows with each value, so that a mask does not widen the rest.
constexpr double kRelativeRoundoffs = 16;
/// A gross fault gets a tolerance of this share of its size, so that a mended runtime passes on any hardware.
constexpr double kShareOfFault = 0.01;

/// Up, to two digits.
double rounded_up(double value) {
  if (value == 0 || !std::isfinite(value)) return value;
  const double unit = std::pow(10.0, std::floor(std::log10(value)) - 1);
  return std::stod(fmt::format("{:.2g}", std::ceil(value / unit) * unit));
}

double rms_of(std::span<const double> values) {
  double sum = 0;
  std::int64_t count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    sum += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(sum / static_cast<double>(count));
}

Tolerance from_budget(Expectation& expectation, const Tensor& got) {
  expectation.refine();
  const std::vector<double> budget = expectation.budget();
  const std::span<const double> values = expectation.value().values<double>();
  const double relative = kRelativeRoundoffs * expectation.scenario().arithmetic.roundoff_of(expectation.type());
  double absolute = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double rest = thresholds::kWrongScore * budget[i] - relative * std::abs(values[i]);
    if (std::isfinite(rest)) absolute = std::max(absolute, rest);
  }
  const std::optional<Metrics> error = measure_alike(expectation.value(), got);
  const bool is_gross = !error || error->non_finite_mismatches > 0;
  const double size = is_gross ? expectation.extent().peak : error->max_abs;
  return {
      rounded_up(std::max(absolute, kShareOfFault * size)), rounded_up(relative),
      rounded_up(std::max(thresholds::kWrongScore * rms_of(budget), kShareOfFault * (is_gross ? size : error->rms)))};
}

}  // namespace

bool Tolerance::accepts(const Tensor& expected, const Tensor& got) const {
  if (expected.shape() != got.shape()) return false;
  if (!is_float(expected.dtype()) && absolute == 0) return identical(expected, converted(got, expected.dtype()));
  const Tensor due = converted(expected, DType::f64);
  const Tensor made = converted(got, DType::f64);
  std::vector<double> errors;
  for (std::int64_t i = 0; i < due.size(); ++i) {
    const double want = due.values<double>()[i];
    const double have = made.values<double>()[i];
    if (!std::isfinite(want) || !std::isfinite(have)) {
      if (want != have && !(std::isnan(want) && std::isnan(have))) return false;
    } else if (errors.emplace_back(std::abs(have - want)) > absolute + relative * std::abs(want)) {
      return false;
    }
  }
  return rms_of(errors) <= rms;
}

int calls_to_show(const Scene& scene) {
  constexpr int kOfUnsteadyFault = 20;
  if (scene.symptom == Symptom::dead_worker) return kCallsBeforeFailure;
  return scene.is_live && scene.finding.cause == Cause::nondeterministic ? kOfUnsteadyFault : 1;
}

Rig::Rig(const Scene& its_scene) : scene(its_scene) { renew(); }

void Rig::renew() {
  trials_left_ = kMostTrials;
  deadline_ = std::chrono::steady_clock::now() + kLongestStage;
}

bool Rig::is_spent() const { return trials_left_ <= 0 || std::chrono::steady_clock::now() > deadline_; }

bool Rig::goes_wrong(const Spec& spec, const Model& model, const TensorMap& inputs, int calls,
                     const std::function<bool(const TensorMap&)>& wrong) {
  // A built-in session remembers its model by address, and a worker may count its calls.
  if (spec.is_built_in() || scene.finding.cause == Cause::nondeterministic) sessions_.clear();
  bool is_wrong = false;
  const std::optional<RunFailure> failure = failure_of(spec, [&] {
    std::unique_ptr<Session>& session = sessions_[spec.text];
    if (!session) session = open_session(spec, scene.options.timeout);
    session->load(model);
    while (calls-- > 0 && !is_wrong) is_wrong = wrong(session->infer(inputs));
  });
  if (!failure) return is_wrong;
  if (!failure->is_refusal) sessions_.erase(spec.text);
  const std::optional<WorkerFailure> original = failure_in(scene.finding);
  if (!original || !is_same_failure(*original, failure->event)) throw Error("{} {}.", spec.text, failure->event.what());
  return true;
}

bool Rig::ever_shows(const Model& model, const TensorMap& inputs, const std::function<bool(const TensorMap&)>& wrong) {
  return goes_wrong(scene.side.spec.value(), model, inputs, calls_to_show(scene), wrong);
}

bool Rig::has_same_cure(const Model& model, const Sighting& sighting) {
  const auto* remedies = find_fact<SearchFact, search_facts::SettingsTried>(scene.finding.facts);
  const std::string setting = goes_with_optimiser_off(scene.finding)            ? "opt=none"
                              : remedies != nullptr && !remedies->cures.empty() ? remedies->cures.front().setting
                                                                                : "";
  return setting.empty() ||
         !goes_wrong(
             scene.side.spec.value().with(setting), model, sighting.specimen.inputs, 1, [&](const TensorMap& got) {
               return !sighting.output.empty() &&
                      !sighting.tolerance.accepts(sighting.expected.at(sighting.output), got.at(sighting.output));
             });
}

/// Nothing if the output does not have the finding's symptom.
std::optional<Tolerance> Rig::tolerance_for(Truth& truth, const Sighting& sighting) const {
  const Tensor& expected = sighting.expected.at(sighting.output);
  if (scene.symptom == Symptom::missed_requirement) {
    const Requirement& requirement = scene.options.requirement;
    const std::optional<Metrics> metrics = measure_alike(expected, sighting.got);
    if (metrics && requirement.met_by(*metrics)) return std::nullopt;
    if (!is_float(expected.dtype())) return Tolerance{};
    // No smaller relative error can give that cosine.
    const double limit =
        std::min(requirement.max_relative_l2, std::sqrt(1 - std::pow(std::max(requirement.min_cosine, 0.0), 2)));
    return Tolerance{HUGE_VAL, 0, limit * rms_of(converted(expected, DType::f64).values<double>())};
  }
  Recording recording{{sighting.output, entry_of(sighting.output, sighting.got)}};
  for (const auto& [name, tensor] : sighting.specimen.inputs) recording[name] = entry_of(name, tensor);
  Replayer replayer(
      truth, recording,
      {running(truth.model, scene.side.identity.arithmetic.value_or(DeviceModel{})), false, !scene.side.spec});
  const Check check = replayer.check(sighting.output);
  const Check::Outcome outcome = check.outcome;
  if (outcome != Check::Outcome::wrong && outcome != Check::Outcome::doubtful) return std::nullopt;
  if (!is_float(expected.dtype())) {
    // A healthy integer kernel may be a step off.
    const bool is_quantized = traits::quantizes(truth.node(truth.edges.producer(sighting.output).value()));
    return is_quantized && truth.model.graph.nodes.size() > 1 ? Tolerance{1, 0, 1} : Tolerance{};
  }
  Expectation expectation(truth, replayer.step(sighting.output));
  Tolerance tolerance = from_budget(expectation, sighting.got);
  if (check.bias && tolerance.accepts(expected, sighting.got)) {
    // The budget hides a small bias, so the limit goes between the error with it and the error without.
    tolerance.rms = measure(expected, sighting.got).rms * std::sqrt(1 - check.bias->share / 2);
  }
  return tolerance;
}

bool Rig::find_wrong_output(Truth& truth, const TensorMap& got, Sighting& sighting) const {
  const NodeList& nodes = sighting.specimen.nodes;
  const auto culprit = static_cast<std::size_t>(std::ranges::find(nodes, scene.culprit) - nodes.begin());
  const NameSet reached = culprit < nodes.size() ? truth.edges.tensors_after({culprit}) : NameSet{};
  for (const auto& [name, tensor] : got) {
    if (!scene.spoiled.contains(name) || !reached.contains(name) || !sighting.expected.contains(name)) continue;
    const Tensor& expected = sighting.expected.at(name);
    sighting.output = name;
    sighting.got =
        !scene.side.spec && same_extents(tensor.shape(), expected.shape()) ? tensor.reshaped(expected.shape()) : tensor;
    const std::optional<Tolerance> tolerance = tolerance_for(truth, sighting);
    if (!tolerance || tolerance->accepts(expected, sighting.got)) continue;
    sighting.tolerance = *tolerance;
    return true;
  }
  return false;
}

std::optional<Sighting> Rig::attempt(const Specimen& specimen) {
  const Model& original = scene.truth.model;
  const Model plain = with_graph(original, specimen.revision(original).graph);
  Spill spill(scene.options.memory);
  Truth truth(plain, specimen.inputs, {}, spill, scene.options.timeout);
  // Values that an operator forbids could kill a worker in a new way.
  const auto is_new_failure = [&](const auto& failure) {
    return !scene.truth.failures.contains(specimen.nodes[failure.first]);
  };
  if (std::ranges::any_of(truth.failures, is_new_failure)) return std::nullopt;
  Sighting sighting{specimen};
  for (const std::string& name : specimen.outputs) {
    if (truth.tensors.contains(name))
      sighting.expected[name] = converted(load(truth.tensors, name), truth.facts.at(name).type);
  }
  if (!scene.is_live) {
    TensorMap recorded;
    for (const std::string& name : specimen.outputs) {
      if (scene.side.tensors.contains(name)) recorded[name] = load(scene.side.tensors, name);
    }
    return find_wrong_output(truth, recorded, sighting) ? std::optional(sighting) : std::nullopt;
  }

  const ScratchModel file(original, specimen.revision(original, sighting.expected));
  const bool shows = ever_shows(file.model, specimen.inputs,
                                [&](const TensorMap& got) { return find_wrong_output(truth, got, sighting); });
  return shows && has_same_cure(file.model, sighting) ? std::optional(sighting) : std::nullopt;
}

std::optional<Sighting> Rig::observe(const Specimen& specimen) {
  if (is_spent()) return std::nullopt;
  --trials_left_;
  report_progress(fmt::format("trying a reproducer of {}", counted(specimen.nodes.size(), "node")));
  try {
    return attempt(specimen);
  } catch (const WriteError&) {
    // A full disk does not show that the fault is gone.
    throw;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

bool Rig::shows_in(const Model& written, const Sighting& sighting) {
  sessions_.clear();
  try {
    return ever_shows(written, sighting.specimen.inputs, [&](const TensorMap& got) {
      return got.contains(sighting.output) &&
             !sighting.tolerance.accepts(sighting.expected.at(sighting.output), got.at(sighting.output));
    });
  } catch (const Error&) {
    // A refusal is not the fault.
    return false;
  }
}

}  // namespace whydiff
