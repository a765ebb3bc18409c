#include "findings/rows.h"

#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "findings/measured_row.h"
#include "metrics/alike.h"
#include "metrics/ascend.h"
#include "metrics/masks.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// A smaller tensor gets one thread, beside others; a larger one gets all of them.
constexpr std::int64_t kLargeTensor = 1 << 22;

}  // namespace

void measure_rows(const std::vector<EntryPair>& pairs, const Options& options, std::vector<TensorRow>& rows) {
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
        if (row.role == Role::output) leave_out_masks(pairs[i], options.requirement, row);
      } else {
        row.problem = OnsetFact{ShapesDiffer{row.shape, target->shape()}};
      }
    } catch (const Error& error) {
      row.problem = OnsetFact{Unreadable{error.what()}};
    }
    report_progress("comparing tensors", ++done, pairs.size());
  };
  parallel_for(pairs.size(), [&](std::int64_t i) {
    if (!rows[i].metrics) measure_row(i, false);
  });
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (!rows[i].metrics && rows[i].problem.empty()) measure_row(i, true);
  }
}

void leave_out_masks(const EntryPair& pair, const Requirement& requirement, TensorRow& row) {
  if (!row.metrics || row.meets_requirement || !changes_masks(*row.metrics)) return;
  row.metrics = measure_without_masks(*pair.reference.open(), *pair.target.open(), *row.metrics);
  row.meets_requirement = requirement.met_by(*row.metrics);
}

const std::string* why_unreadable(const TensorRow& row) {
  const auto* problem = row.problem.as<OnsetFact, Unreadable>();
  return problem != nullptr ? &problem->message : nullptr;
}

Finding passing_finding(const std::vector<const TensorRow*>& rows) {
  std::vector<MeasuredRow> measured;
  measured.reserve(rows.size());
  for (const TensorRow* row : rows) measured.push_back(measured_row(*row));
  return passing_finding(measured);
}

void name_failing_parts(const Requirement& requirement, Report& report) {
  if (report.verdict() != Verdict::fail) return;
  FailingParts parts;
  for (const TensorRow& row : report.tensors) {
    const Part* part = row.role == Role::output && row.metrics ? requirement.failing_part(*row.metrics) : nullptr;
    if (part != nullptr && row.metrics->relative_l2 <= requirement.max_relative_l2)
      parts.items.push_back({row.name, *part});
  }
  if (!parts.items.empty()) report.findings.front().facts.emplace_back(OnsetFact{parts});
}

void report_unreadable(const Names& messages, Report& report) {
  if (messages.empty()) return;
  report.findings.push_back(unmeasured_finding(Gap::tensors, "", OnsetFact{UnreadableTensors{messages}}));
  decide(report);
  if (report.verdict() != Verdict::fail) report.error = messages.front();
}

}  // namespace whydiff
