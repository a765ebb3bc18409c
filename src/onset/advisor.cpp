#include "onset/advisor.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "causes/first_loss.h"
#include "causes/input_mismatch.h"
#include "core/error.h"
#include "core/float8.h"
#include "core/thresholds.h"
#include "findings/region.h"
#include "findings/rows.h"
#include "formats/table.h"
#include "metrics/masks.h"
#include "onset/branches.h"
#include "onset/dead_ends.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

/// Where the order is unknown, each failing tensor gets a finding, up to this many.
constexpr std::size_t kMostUnordered = 5;
/// For each element of an input whose difference is explained: both sides, as stored and as f64, and a rearranged copy.
constexpr std::int64_t kBytesToExplainInput = 48;

Finding unexplained_input(const Metrics& metrics) {
  Finding finding{Cause::input_mismatch};
  finding.summary = fmt::format("The two sides were given different inputs: {}.", error_text(metrics));
  finding.examples = examples_of(metrics);
  finding.details.push_back(fmt::format("With --memory {}, whydiff looks for the preprocessing that explains it.",
                                        (metrics.count * kBytesToExplainInput >> 20) + 1));
  finding.evidence = {{"cosine", metrics.cosine}, {"relative_l2", metrics.relative_l2}};
  finding.advice = "Save the input once, feed that same file to both sides, then compare again.";
  return finding;
}

class Advisor {
 public:
  Advisor(const Pairing& pairing, const Options& options, Report& report)
      : pairing_(pairing), options_(options), report_(report), rows_(report.tensors) {}

  void advise() {
    set_aside_lost_digits();
    std::vector<std::size_t> failing;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (rows_[i].role == Role::output && fails(i)) failing.push_back(i);
    }
    check_inputs(!failing.empty());
    if (report_.findings.empty()) explain(failing);
    check_coverage();
    if (report_.findings.empty() && !knows_outputs()) doubt_outputs();
    if (!report_.findings.empty()) return;
    std::vector<const TensorRow*> all;
    all.reserve(rows_.size());
    for (const TensorRow& row : rows_) all.push_back(&row);
    state_assumptions(report_.findings.emplace_back(passing_finding(all)));
  }

 private:
  /// printf's "%f" turns small values into zeros, which would look like a device's underflow.
  void set_aside_lost_digits() {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (!fails(i) || metrics(i).non_finite_mismatches > 0 || metrics(i).max_abs > formats::kLargestPrintingError)
        continue;
      const TensorPair& pair = pairing_.pairs[i];
      const double of_reference = formats::printing_error(pair.reference.origin);
      const double of_target = formats::printing_error(pair.target.origin);
      if (of_reference + of_target == 0 || metrics(i).max_abs > of_reference + of_target) continue;
      TensorRow& row = report_.tensors[i];
      row.problem = fmt::format("{} has too few decimals for values this small; print them with %.9g",
                                (of_target >= of_reference ? pair.target : pair.reference).origin);
      row.metrics.reset();
    }
  }

  /// From the user or the dump, and not from a guess at names or at the order.
  bool knows_outputs() const {
    return !options_.output_nodes.empty() || std::ranges::any_of(pairing_.pairs, [](const TensorPair& pair) {
      return pair.reference.role == Role::output || pair.target.role == Role::output;
    });
  }

  void doubt_outputs() {
    std::vector<Trail> trails;
    trails.reserve(rows_.size());
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      trails.push_back({rows_[i].name, "", metrics(i).count, rows_[i].role == Role::intermediate});
    }
    const auto is_absorbed = [&](std::size_t i) { return is_harmless_mask(i) || holds_a_later_tensor(i); };
    const std::vector<std::size_t> ends = find_dead_ends(course(), trails, is_absorbed);
    Names names;
    for (const std::size_t i : ends) names.push_back(rows_[i].name);
    if (!ends.empty()) add(dead_end_finding(names, error_text(metrics(ends[0]))), ends[0]);
    if (auto finding = doubt_unpaired(pairing_)) report_.findings.push_back(std::move(*finding));
  }

  /// A device may dump a fused group's result under its first node's name.
  bool holds_a_later_tensor(std::size_t i) const {
    for (std::size_t later = i + 1; later < rows_.size() && later <= i + kReach; ++later) {
      if (!rows_[later].metrics || metrics(later).count != metrics(i).count) continue;
      const Metrics against = measure(*pairing_.pairs[later].reference.open(), *pairing_.pairs[i].target.open());
      if (against.reference.deviation > 0 && options_.requirement.met_by(against)) return true;
    }
    return false;
  }

  /// A pass may rest on a guess at which tensors are the outputs.
  void state_assumptions(Finding& finding) const {
    const bool is_guessed = std::ranges::count(pairing_.pairs, Role::output, &TensorPair::role) == 0;
    if (is_guessed && finding.cause == Cause::recovered_dip && pairing_.ordered) {
      finding.details.push_back(fmt::format(
          "The output is taken to be the last tensor, \"{}\". If the model has others, name them with --output-nodes.",
          rows_.back().name));
    } else if (is_guessed && !pairing_.ordered && !pairing_.unpaired_reference.empty()) {
      finding.details.push_back(fmt::format("With no order known, an output may be among what the target lacks: {}.",
                                            listed(pairing_.unpaired_reference, 3)));
    }
  }

  bool fails(std::size_t i) const { return rows_[i].metrics && !rows_[i].meets_requirement; }
  const Metrics& metrics(std::size_t i) const {
    static const Metrics kNone;
    const std::optional<Metrics>& measured = rows_[i].metrics;
    return measured ? *measured : kNone;
  }
  double level(std::size_t i) const { return error_level(metrics(i)); }

  void add(Finding finding, std::size_t i) {
    finding.tensor = rows_[i].name;
    finding.index = rows_[i].index;
    report_.findings.push_back(std::move(finding));
  }

  void check_inputs(bool outputs_fail) {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const TensorPair& pair = pairing_.pairs[i];
      if (pair.role != Role::input) continue;
      const bool is_suspect = outputs_fail && level(i) > thresholds::kInputFitResidual;
      if (rows_[i].meets_requirement && !is_suspect) continue;
      if (metrics(i).count > options_.memory / kBytesToExplainInput) {
        if (!differs_only_by_range(*pair.reference.open(), *pair.target.open())) add(unexplained_input(metrics(i)), i);
        continue;
      }
      try {
        auto finding =
            find_input_mismatch(pair.reference.open()->load(), pair.target.open()->load(), options_.requirement,
                                outputs_fail || (rows_.size() == 1 && !rows_[i].meets_requirement));
        if (finding) add(std::move(*finding), i);
      } catch (const Error&) {
        // Its row already says that it cannot be read.
      }
    }
  }

  Course course() const {
    Course course{.rounding = format_of(report_.target.precision.value_or(DType::f32)).unit_roundoff};
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const SideStatistics& reference = metrics(i).reference;
      course.steps.push_back({.measured = rows_[i].metrics.has_value(),
                              .fails = fails(i),
                              .level = level(i),
                              .beside_the_data = !is_float(reference.dtype) || !(reference.min < reference.max)});
    }
    return course;
  }

  Finding classify(std::size_t i) const {
    const TensorPair& pair = pairing_.pairs[i];
    Finding finding = classify_onset(*pair.reference.open(), *pair.target.open(), metrics(i), report_.target.precision,
                                     options_.precision.has_value());
    if (finding.cause != Cause::divergence) return finding;
    finding.summary = fmt::format("The error that reaches the outputs starts here: {}.", error_text(metrics(i)));
    if (i > 0 && pairing_.ordered && rows_[i - 1].metrics && !fails(i - 1)) {
      finding.details.push_back(
          fmt::format("The tensor before it, \"{}\", has an error of {:.2g}.", rows_[i - 1].name, level(i - 1)));
    }
    return finding;
  }

  bool is_harmless_mask(std::size_t i) const {
    const SideStatistics& reference = metrics(i).reference;
    if (!fails(i) || (reference.inf_count == 0 && !(reference.min <= -thresholds::kLeastMask))) return false;
    const TensorPair& pair = pairing_.pairs[i];
    return differs_only_in_mask(*pair.reference.open(), *pair.target.open(), options_.requirement.max_relative_l2);
  }

  /// With the softmax fused away, no tensor shows the recovery from a mask, which would take a later fault's blame.
  Course::Start start_past_masks(Course& errors, std::size_t output, Names& masks) const {
    Course::Start first = start_past_branches(pairing_.pairs, errors, output);
    Course unmasked = errors;
    Course::Start start = first;
    while (start.step != output && is_harmless_mask(start.step)) {
      masks.push_back(rows_[start.step].name);
      unmasked.steps[start.step] = {};
      start = start_past_branches(pairing_.pairs, unmasked, output);
    }
    if (!may_have_made_nan(metrics(first.step), metrics(start.step))) return start;
    masks.clear();
    return first;
  }

  void explain(const std::vector<std::size_t>& failing) {
    if (!pairing_.ordered && !failing.empty()) return explain_unordered(failing);
    Course errors = course();
    std::set<std::size_t> seen;
    for (const std::size_t output : failing) {
      if (!seen.insert(errors.start_of(output).step).second) continue;
      Names masks;
      const auto [start, dips] = start_past_masks(errors, output, masks);
      if (std::ranges::count(report_.findings, rows_[start].name, &Finding::tensor) > 0) continue;
      Finding finding = classify(start);
      Names excused;
      for (const std::size_t dip : dips) {
        if (rows_[dip].role != Role::output) excused.push_back(rows_[dip].name);
      }
      describe_what_precedes(start == 0 && rows_.size() > 1, excused, finding);
      if (!masks.empty()) {
        finding.details.push_back(fmt::format(
            "Not blamed, as only a mask's huge negative values differ, which a softmax ignores: {}. But if no softmax "
            "follows, the error may start there.",
            listed(masks, 3)));
        finding.evidence.push_back({"masks", masks});
      }
      add(std::move(finding), start);
    }
  }

  /// NaN follows from an overflow and never the reverse, so the causes are ranked as they are numbered.
  void explain_unordered(const std::vector<std::size_t>& failing) {
    std::vector<std::pair<Cause, std::size_t>> candidates;
    candidates.reserve(failing.size());
    for (const std::size_t i : failing) candidates.emplace_back(first_possible_cause(metrics(i)), i);
    std::ranges::sort(candidates);
    std::vector<Finding>& findings = report_.findings;
    for (const auto& [at_best, i] : candidates) {
      // Classifying reads the tensor again, so it stops when no other could make the list.
      if (findings.size() == kMostUnordered && findings.back().cause <= at_best) break;
      Finding finding = classify(i);
      if (finding.cause == Cause::divergence) finding.summary = fmt::format("It differs: {}.", error_text(metrics(i)));
      if (finding.cause == Cause::non_finite) finding.summary.replace(0, finding.summary.find(" in the"), "NaN or Inf");
      add(std::move(finding), i);
      std::ranges::stable_sort(findings, {}, &Finding::cause);
      findings.resize(std::min(findings.size(), kMostUnordered));
    }
    report_.notes.push_back(
        "The names give no execution order, so no failing tensor is known to be the first. Number the files, or give "
        "--model.");
  }

  void check_coverage() {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::string problem = rows_[i].metrics ? why_vacuous(metrics(i)) : untyped(rows_[i].problem);
      if (rows_[i].role != Role::output || problem.empty() || fails(i)) continue;
      add(unmeasured_finding(Gap::tensors, "", as_sentence("The output could not be compared: " + problem),
                             "Check that both files hold the same tensor, or choose another with --output-nodes."),
          i);
    }
    if (options_.output_nodes.empty() && !pairing_.unpaired_outputs.empty()) {
      report_.findings.push_back(
          unmeasured_finding(Gap::tensors, pairing_.unpaired_outputs.front(),
                             fmt::format("The target has nothing to pair with the reference's output {}.",
                                         listed(pairing_.unpaired_outputs)),
                             "Dump it on the target too, or name the tensors that decide with --output-nodes."));
    }
    const auto has_values = [](const TensorRow& row) { return row.metrics && row.metrics->count > 0; };
    if (report_.findings.empty() && std::ranges::none_of(rows_, has_values)) {
      report_.findings.push_back(
          unmeasured_finding(Gap::tensors, "", "No value was compared.", "Dump tensors that are not empty."));
    }
  }

  const Pairing& pairing_;
  const Options& options_;
  Report& report_;
  const std::vector<TensorRow>& rows_;
};

}  // namespace

std::optional<DType> detect_precision(const std::vector<TensorRow>& rows, bool of_target) {
  std::vector<std::optional<DType>> apparent;
  for (const TensorRow& row : rows) {
    // A device stores a few tensors in f8, and computes in something wider.
    if (!row.metrics || is_f8((of_target ? row.metrics->target : row.metrics->reference).dtype)) continue;
    // With no truth at hand, values that fit f16 on both sides are taken at their word.
    SideStatistics other = of_target ? row.metrics->reference : row.metrics->target;
    other.fits_f16 = other.fits_f16 && row.metrics->count < 16;
    apparent.push_back(apparent_precision(of_target ? row.metrics->target : row.metrics->reference, other));
  }
  return prevailing_precision(apparent);
}

void judge_rows(const Pairing& pairing, const Options& options, Report& report) {
  Advisor(pairing, options, report).advise();
  decide(report);
  name_failing_parts(options.requirement, report);
}

}  // namespace whydiff
