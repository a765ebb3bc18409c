#include "findings/rows.h"

#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/recording.h"
#include "metrics/alike.h"
#include "metrics/ascend.h"
#include "metrics/metrics.h"
#include "metrics/part_text.h"

namespace whydiff {
namespace {

/// A smaller tensor gets one thread, beside others; a larger one gets all of them.
constexpr std::int64_t kLargeTensor = 1 << 22;

}  // namespace

Names measure_rows(const std::vector<EntryPair>& pairs, const Options& options, std::vector<TensorRow>& rows) {
  Names unreadable(pairs.size());
  std::atomic<std::int64_t> done = 0;
  const auto measure_row = [&](std::size_t i, bool large) {
    TensorRow& row = rows[i];
    try {
      const auto reference = pairs[i].reference.open();
      row.shape = reference->shape();
      if (!large && element_count(row.shape) > kLargeTensor) return;
      const auto target = pairs[i].target.open();
      if (same_extents(row.shape, target->shape())) {
        row.meets_requirement = options.requirement.met_by(row.metrics.emplace(measure(*reference, *target)));
        if (options.ascend_metrics)
          row.ascend = std::make_shared<AscendMetrics>(measure_for_ascend(*reference, *target, *row.metrics));
      } else {
        row.problem = fmt::format("the reference's shape is {} and the target's is {}", shape_text(row.shape),
                                  shape_text(target->shape()));
      }
    } catch (const Error& error) {
      row.problem = unreadable[i] = error.what();
    }
    report_progress("comparing tensors", ++done, pairs.size());
  };
  parallel_for(pairs.size(), [&](std::int64_t i) { measure_row(i, false); });
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (!rows[i].metrics && rows[i].problem.empty()) measure_row(i, true);
  }
  std::erase(unreadable, "");
  return unreadable;
}

Finding passing_finding(const std::vector<const TensorRow*>& rows) {
  Finding finding{Cause::consistent};
  Names dips;
  bool has_non_finite = false;
  const TensorRow* worst = nullptr;
  double worst_level = 0;
  for (const TensorRow* row : rows) {
    if (!row->metrics) continue;
    if (error_level(*row->metrics) > worst_level)
      std::tie(worst, worst_level) = std::pair(row, error_level(*row->metrics));
    if (row->meets_requirement) continue;
    if (dips.empty()) {
      finding = {Cause::recovered_dip, row->node.empty() ? Names{} : Names{row->node}, row->name, row->index};
      finding.details.push_back(fmt::format("Here: {}.", error_text(*row->metrics)));
    }
    dips.push_back(row->name);
    has_non_finite = has_non_finite || row->metrics->non_finite_mismatches > 0;
  }
  finding.evidence.push_back({"largest_error", worst_level});
  if (dips.empty()) {
    finding.summary =
        worst == nullptr
            ? "Every compared tensor is equal."
            : fmt::format("Every compared tensor meets the requirement; the largest error is {:.2g}, in \"{}\".",
                          worst_level, worst->name);
    finding.advice = kConsistentAdvice;
  } else {
    describe_dips(dips, has_non_finite, finding);
  }
  return finding;
}

void describe_dips(const Names& dips, bool has_non_finite, Finding& finding) {
  finding.cause = Cause::recovered_dip;
  finding.summary = fmt::format("{} the requirement, but the outputs meet it.",
                                dips.size() == 1 ? "This tensor misses" : counted(dips.size(), "tensor") + " miss");
  finding.evidence.push_back({"tensors", dips});
  finding.advice = has_non_finite
                       ? "NaN or Inf did no harm this time, but may with another input or on another device."
                       : "Nothing is needed for this input. Try others to see that the outputs always recover.";
}

void name_failing_parts(const Requirement& requirement, Report& report) {
  if (report.verdict() != Verdict::fail) return;
  Finding& root = report.findings.front();
  std::vector<Evidence> parts;
  for (const TensorRow& row : report.tensors) {
    const Part* part = row.role == Role::output && row.metrics ? requirement.failing_part(*row.metrics) : nullptr;
    if (part == nullptr || row.metrics->relative_l2 > requirement.max_relative_l2) continue;
    Evidence& evidence = parts.emplace_back(part_evidence(*part));
    evidence.insert(evidence.begin(), {"tensor", row.name});
    if (parts.size() > 1 || (row.name == root.tensor && root.cause == Cause::divergence)) continue;
    root.details.push_back(fmt::format("Output \"{}\" would pass as a whole, but has {}.", row.name, part_text(*part)));
  }
  if (!parts.empty()) root.evidence.push_back({"parts", parts});
}

std::string why_vacuous(const Metrics& metrics) {
  return metrics.count > 0 && metrics.reference.nan_count == metrics.count ? "it is all NaN on both sides" : "";
}

void report_unreadable(const Names& messages, Report& report) {
  if (messages.empty()) return;
  Finding finding =
      unmeasured_finding(Gap::tensors, "", fmt::format("{} could not be read.", counted(messages.size(), "tensor")),
                         "Replace or remove those files, then compare again.");
  finding.details.assign(messages.begin(), messages.begin() + std::min<std::size_t>(messages.size(), 3));
  finding.evidence.push_back({"problems", messages});
  report.findings.push_back(finding);
  decide(report);
  if (report.verdict() != Verdict::fail) report.error = messages.front();
}

Evidence part_evidence(const Part& part) {
  Evidence evidence{
      {"begin", part.begin}, {"end", part.end}, {"relative_l2", part.relative_l2}, {"max_abs", part.max_abs}};
  if (part.is_centred) evidence.push_back({"centred", true});
  if (!std::isinf(part.ceiling)) evidence.push_back({"below", part.ceiling});
  return evidence;
}

}  // namespace whydiff
