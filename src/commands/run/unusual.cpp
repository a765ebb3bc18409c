#include "commands/run/unusual.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "core/deadline.h"
#include "core/error.h"
#include "core/progress.h"
#include "findings/facts/cause.h"
#include "inputs/facts.h"
#include "ir/operators.h"
#include "ir/read_model.h"
#include "judge/live_side.h"
#include "judge/samples.h"
#include "trace/domains.h"

namespace whydiff {
namespace {

using Clock = std::chrono::steady_clock;

/// The likeliest in real use come first, since a slow model gets only the first few.
constexpr std::array kUnusualPurposes{
    Purpose::right_padded,   Purpose::one_step,       Purpose::odd_sizes, Purpose::left_padded,
    Purpose::other_branch,   Purpose::large,          Purpose::ties,      Purpose::zeros,
    Purpose::small_integers, Purpose::negative,       Purpose::tiny,      Purpose::unit_sizes,
    Purpose::all_masked,     Purpose::large_integers, Purpose::huge,      Purpose::offset};

/// The weights and activations that the samples may go through in all: about a second on exact. Work is counted, and
/// not timed, so that the verdict is the same on a busy machine.
constexpr std::int64_t kValueBudget = std::int64_t{1} << 26;
/// Even a slow model gets these, which is under half of what its diagnosis took.
constexpr std::int64_t kLeastSamples = 2;
constexpr std::int64_t kSamplesPerDiagnosis = 8;
/// For a device that is slow however small the model is: no sample starts after this, or after as long as the
/// ordinary diagnosis took.
constexpr std::chrono::seconds kPatience{30};
/// Outputs that pass are still worth a diagnosis if their error is this large, and this many times the ordinary one.
/// Not so on unusual values, where a kernel's epsilon or shortcut shows that does no harm.
constexpr double kTellingError = 1e-3;
constexpr double kTellingGrowth = 30;

/// So small a model tests a kernel, which should bear any values. A network is never fed a huge common offset.
constexpr std::size_t kNodesOfKernelTest = 2;
/// No valid input excuses these.
constexpr std::array kFaultsOnAnyInput{Cause::graph_rewrite, Cause::conversion,  Cause::nondeterministic,
                                       Cause::crash,         Cause::silent_exit, Cause::hang};

std::int64_t values_in(const Graph& graph, const Report& report) {
  std::int64_t count = 1;
  for (const auto& [name, tensor] : graph.initializers) count += tensor.size();
  for (const TensorRow& row : report.tensors) count += element_count(row.shape);
  return count;
}

OutputMetrics outputs_in(const Report& report) {
  OutputMetrics outputs;
  for (const TensorRow& row : report.tensors) {
    if (row.role == Role::output) outputs.push_back(row.metrics);
  }
  return outputs;
}

Names changed_inputs(const TensorMap& before, const TensorMap& after) {
  Names names;
  for (const auto& [name, tensor] : after) {
    if (!identical(tensor, before.at(name))) names.push_back(name);
  }
  return names;
}

/// Values that we made up may be more than the model or its types can bear. That says nothing of the runtime.
bool proves_fault(const Finding& finding, const Report& report, const Requirement& requirement) {
  if (finding.confirmed == false) return false;
  const auto* fault = find_fact<CauseFact, cause_facts::WrongOperator>(finding.facts);
  if (fault != nullptr) return !fault->is_borrowed && verdict_of(finding.cause) == Verdict::fail;
  if (finding.cause != Cause::approximation) {
    return std::ranges::count(kFaultsOnAnyInput, finding.cause) > 0;
  }
  // A score of 1e-8 that comes out as 0 harms nobody by itself.
  return std::ranges::any_of(outputs_in(report), [&](const std::optional<Metrics>& metrics) {
    return metrics && !requirement.met_by(*metrics) &&
           (metrics->non_finite_mismatches > 0 || metrics->max_abs > requirement.max_relative_l2);
  });
}

class UnusualSearch {
 public:
  UnusualSearch(const RunRequest& request, const SpecTexts& specs, const Options& options, const Report& passed)
      : request_(request),
        specs_(specs),
        options_(options),
        passed_(passed),
        model_(read_model(request.model)),
        twin_(request.target_model.empty() ? std::nullopt : std::optional(read_model(request.target_model))),
        names_(model_.graph, target_model().graph),
        usual_error_(result_of("", outputs_in(passed), options.requirement).relative_l2),
        budget_(std::max(kLeastSamples, kValueBudget / values_in(model_.graph, passed))) {}

  /// The report on the first sample that proves a fault.
  std::optional<Report> find(const Sample& ordinary, const Diagnosis& diagnose, Clock::time_point end) {
    // The untouched runs of a random model never agree.
    if (std::ranges::any_of(model_.graph.nodes, draws_random_numbers)) return std::nullopt;
    std::vector<TensorMap> seen{ordinary.load(model_)};
    for (const Purpose purpose : kUnusualPurposes) {
      if (!suits(purpose)) continue;
      Facts notes;
      std::vector<Sample> samples{unusual_sample(ordinary, model_, request_.inputs, purpose, notes)};
      const TensorMap inputs = samples[0].load(model_);
      if (std::ranges::any_of(seen, [&](const TensorMap& other) { return changed_inputs(other, inputs).empty(); }))
        continue;
      if (budget_ <= 0 || Clock::now() > end) {
        ++tried_.left_out;
        continue;
      }
      if (!varies_values(purpose)) seen.push_back(inputs);
      std::optional<Report> report = try_sample(purpose, samples, inputs, diagnose);
      if (!report) continue;
      report->notes.insert(report->notes.begin(), notes.begin(), notes.end());
      for (Finding& finding : report->findings)
        finding.facts.emplace_back(InputFact{input_facts::NeedsUnusual{purpose, changed_inputs(seen[0], inputs)}});
      return report;
    }
    return std::nullopt;
  }

  const input_facts::UnusualTried& tried() const { return tried_; }

 private:
  const Model& target_model() const { return twin_ ? *twin_ : model_; }

  /// A twin is calibrated for some values, and a narrow type has no digits to spare for an offset.
  bool suits(Purpose purpose) const {
    const auto is_narrow = [](const Identity& side) { return size_of(side.precision.value_or(DType::f32)) < 4; };
    if (purpose == Purpose::offset && (is_narrow(passed_.reference) || is_narrow(passed_.target))) return false;
    if (purpose == Purpose::offset && model_.graph.nodes.size() > kNodesOfKernelTest) return false;
    return !twin_ || !varies_values(purpose);
  }

  TensorMap infer(std::optional<LiveSide>& side, WrongSide which, const Sample& sample) {
    const bool is_target = which == WrongSide::target;
    const Model& model = is_target ? target_model() : model_;
    try {
      if (!side) side.emplace(which, parse_spec(is_target ? specs_.target : specs_.reference), model, options_);
      return side->infer(sample.load(model));
    } catch (const WorkerFailure&) {
      side.reset();
      throw;
    }
  }

  enum class Outputs : std::uint8_t { agree, differ, unusable };

  Outputs run_untouched(Purpose purpose, const Sample& sample) {
    Outputs if_refused = Outputs::unusable;
    try {
      const TensorMap expected = infer(reference_, WrongSide::reference, sample);
      --budget_;
      if_refused = Outputs::differ;
      const OutputMetrics outputs = measure_outputs(expected, infer(target_, WrongSide::target, sample), names_);
      if (std::ranges::any_of(outputs, [](const auto& metrics) { return metrics && metrics->reference.nan_count > 0; }))
        return Outputs::unusable;
      const SampleResult result = result_of(sample.name, outputs, options_.requirement);
      const bool is_telling =
          !varies_values(purpose) && result.relative_l2 > std::max(kTellingError, kTellingGrowth * usual_error_);
      return result.fails || is_telling ? Outputs::differ : Outputs::agree;
    } catch (const std::runtime_error&) {
      return if_refused;
    }
  }

  std::optional<Report> try_sample(Purpose purpose, std::vector<Sample>& samples, const TensorMap& inputs,
                                   const Diagnosis& diagnose) {
    report_progress("running unusual inputs");
    try {
      const Outputs outputs = run_untouched(purpose, samples[0]);
      if (outputs == Outputs::agree) tried_.agreeing.push_back(purpose);
      if (outputs != Outputs::differ || !is_fair(model_, inputs, options_.timeout)) return std::nullopt;
      budget_ -= kSamplesPerDiagnosis;
      tried_.unproven.push_back(purpose);
      // A large model's sessions should not be in memory beside those of the diagnosis.
      reference_.reset();
      target_.reset();
      Report report = diagnose(samples);
      const Finding* first = report.findings.data();
      const bool keeps_first = first != nullptr && proves_fault(*first, report, options_.requirement);
      std::vector<Finding> proven;
      std::ranges::copy_if(report.findings, std::back_inserter(proven),
                           [&](const Finding& finding) { return proves_fault(finding, report, options_.requirement); });
      if (proven.empty()) return std::nullopt;
      report.findings = std::move(proven);
      // These are about the first finding.
      if (!keeps_first) std::tie(report.reproducer, report.closeup) = std::pair(nullptr, nullptr);
      return report;
    } catch (const Error&) {
      // A device may take only some sizes.
    } catch (const Overdue&) {
      budget_ = 0;
    }
    return std::nullopt;
  }

  const RunRequest& request_;
  const SpecTexts& specs_;
  const Options& options_;
  const Report& passed_;
  Model model_;
  std::optional<Model> twin_;
  Twin names_;
  double usual_error_;
  /// In untouched runs.
  std::int64_t budget_;
  std::optional<LiveSide> reference_;
  std::optional<LiveSide> target_;
  input_facts::UnusualTried tried_;
};

}  // namespace

Report with_unusual_samples(const RunRequest& request, const SpecTexts& specs, const Options& options,
                            const Diagnosis& diagnose) {
  const Clock::time_point start = Clock::now();
  std::vector<Sample> samples;
  Report report = diagnose(samples);
  // An emulated device has no faults to find, and the untouched model gives only its own outputs.
  if (request.inputs.gives_any() || report.verdict() != Verdict::pass || !options.output_nodes.empty() ||
      (parse_spec(specs.reference).is_built_in() && parse_spec(specs.target).is_built_in())) {
    return report;
  }
  const Clock::time_point end = Clock::now() + std::max<Clock::duration>(kPatience, Clock::now() - start);
  UnusualSearch search(request, specs, options, report);
  if (std::optional<Report> failed = search.find(samples.at(0), diagnose, end)) return *failed;
  const input_facts::UnusualTried& tried = search.tried();
  if (tried.agreeing.empty() && tried.unproven.empty()) return report;
  const auto after_inputs = std::ranges::find(report.notes, nullptr, &Fact::in<InputFact>);
  report.notes.emplace(after_inputs, InputFact{tried});
  return report;
}

}  // namespace whydiff
