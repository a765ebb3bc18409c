#include "onset/advisor.h"

#include <algorithm>
#include <map>

#include "causes/input_mismatch.h"
#include "findings/verdict.h"
#include "onset/dead_ends.h"
#include "onset/find_onset.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// Where the order is unknown, each failing tensor gets a finding, up to this many.
constexpr std::size_t kMostUnordered = 5;
/// Each failing output is traced back through all the rows, and more of them would say nothing new.
constexpr std::size_t kMostTraced = 100;

class Advisor {
 public:
  Advisor(const MeasuredRows& measured, Report& report)
      : measured_(measured),
        rows_(measured.rows),
        report_(report),
        findings_(report.findings),
        rounding_(format_of(report.target.precision.value_or(DType::f32)).unit_roundoff) {
    // Where every output was named as an input, the inputs decide.
    const bool has_outputs = std::ranges::any_of(rows_, &MeasuredRow::is_output);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (!(has_outputs ? rows_[i].is_output : rows_[i].is_input)) continue;
      if (rows_[i].fails()) failing_.push_back(i);
      if (!rows_[i].is_measured()) unmeasured_.push_back(i);
    }
  }

  void advise() {
    check_inputs();
    if (findings_.empty() && !failing_.empty()) measured_.is_ordered ? trace_outputs() : rank_outputs();
    check_marked_overflow();
    report_unmeasured();
    if (findings_.empty() && !measured_.knows_outputs) doubt_outputs();
    if (findings_.empty()) findings_.push_back(passing_finding(rows_));
  }

 private:
  Names names_of(const std::vector<std::size_t>& positions) const {
    Names names;
    for (const std::size_t i : positions) names.push_back(rows_[i].name);
    return names;
  }

  Finding classified(std::size_t i, const OnsetFact& among_others) const {
    Finding finding = measured_.classify(i);
    finding.facts.emplace_back(among_others);
    return placed(std::move(finding), rows_[i]);
  }

  /// The first of the unmeasured rows just before a row, or that row.
  std::size_t start_of_gap(std::size_t i) const {
    while (i > 0 && !rows_[i - 1].is_measured()) --i;
    return i;
  }

  void check_inputs() {
    const bool outputs_fail = !failing_.empty();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const MeasuredRow& row = rows_[i];
      if (!row.is_input || !is_suspect_input(row.meets_requirement == true, row.level, outputs_fail)) continue;
      if (auto finding = measured_.find_mismatch(i, outputs_fail))
        findings_.push_back(placed(std::move(*finding), row));
    }
  }

  Onset onset_at(ErrorStart start) const {
    const std::size_t i = start.row;
    const std::size_t gap = start_of_gap(i);
    Onset onset{rows_[i].error, gap == 0 && rows_.size() > 1, rows_[i].is_operator_input};
    if (i > 0 && rows_[i - 1].meets_requirement == true) onset.before = {rows_[i - 1].name, rows_[i - 1].level};
    for (std::size_t each = gap; each < i; ++each) onset.uncompared.push_back(rows_[each].name);
    // An output that fails has a finding of its own.
    std::erase_if(start.dips, [&](std::size_t dip) { return rows_[dip].is_output; });
    onset.recovered = names_of(start.dips);
    onset.masks = names_of(start.masks);
    return onset;
  }

  void trace_outputs() {
    std::map<std::size_t, ErrorStart> starts;
    for (std::size_t k = 0; k < std::min(failing_.size(), kMostTraced); ++k) {
      const ErrorStart start = find_onset(measured_, failing_[k], rounding_);
      starts.try_emplace(start.row, start);
    }
    for (const auto& [i, start] : starts) findings_.push_back(classified(i, onset_at(start)));
  }

  /// NaN follows from an overflow and never the reverse, so the causes are ranked as they are numbered.
  void rank_outputs() {
    std::vector<std::pair<Cause, std::size_t>> candidates;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      // An input that fails here is the same input, and did not fit.
      const bool counts = rows_[i].is_output || (rows_[i].is_input && !rows_[i].differs_only_in_masks);
      if (counts && rows_[i].fails()) candidates.emplace_back(measured_.cause_at_best(i), i);
    }
    std::ranges::sort(candidates);
    for (const auto& [at_best, i] : candidates) {
      if (findings_.size() == kMostUnordered && findings_.back().cause <= at_best) break;
      findings_.push_back(classified(i, Unordered{rows_[i].error}));
      std::ranges::stable_sort(findings_, {}, &Finding::cause);
      findings_.resize(std::min(findings_.size(), kMostUnordered));
    }
    report_.notes.emplace_back(OnsetFact{NoOrder{std::holds_alternative<TableError>(rows_[0].error)}});
  }

  /// Clipping hardly moves a cosine, so a mark that the row's own figures cannot weigh fails, and comes first.
  void check_marked_overflow() {
    const auto row = std::ranges::find_if(rows_, &MeasuredRow::has_unweighed_overflow);
    if (row == rows_.end()) return;
    const auto same = std::ranges::find_if(findings_, [&](const Finding& each) {
      return each.index == row->index && each.tensor == row->name && each.cause != Cause::input_mismatch;
    });
    if (same != findings_.end()) {
      std::rotate(findings_.begin(), same, same + 1);
      return;
    }
    // What starts later may well follow from it.
    std::erase_if(findings_,
                  [&](const Finding& each) { return each.index > row->index && each.cause != Cause::input_mismatch; });
    MarkedOverflow fact{.outputs_fail = !failing_.empty()};
    if (!findings_.empty() && findings_[0].index < row->index) fact.differs_at = findings_[0].index;
    findings_.insert(findings_.begin(), classified(row - rows_.begin(), fact));
  }

  void report_unmeasured() {
    std::optional<std::size_t> reported;
    for (const std::size_t output : unmeasured_) {
      const std::size_t gap = start_of_gap(output);
      // NaN that reached the output would have started where the figures end.
      std::size_t i = gap;
      while (i < output && !rows_[i].may_hide_nan) ++i;
      if (std::exchange(reported, i) == i) continue;
      Finding finding{.cause = Cause::unmeasured, .facts = measured_.why_unmeasured(i, output), .gap = Gap::tensors};
      if (measured_.is_ordered && gap > 0 && rows_[gap - 1].fails()) {
        finding.facts.emplace_back(
            OnsetFact{FailsBeforeGap{rows_[find_onset(measured_, gap - 1, rounding_).row].index}});
      }
      findings_.push_back(placed(std::move(finding), rows_[i]));
    }
  }

  void doubt_outputs() {
    const std::vector<std::size_t> ends = find_dead_ends(measured_);
    if (ends.empty()) return;
    const MeasuredRow& first = rows_[ends[0]];
    findings_.push_back(
        placed(unmeasured_finding(Gap::outputs, "", OnsetFact{DeadEnds{names_of(ends), first.error}}), first));
  }

  const MeasuredRows& measured_;
  const std::vector<MeasuredRow>& rows_;
  Report& report_;
  std::vector<Finding>& findings_;
  double rounding_;
  /// Of the rows that decide.
  std::vector<std::size_t> failing_;
  std::vector<std::size_t> unmeasured_;
};

/// The storage, and what the findings show that the target does at the ends of that type's range.
void describe_arithmetic(Report& report) {
  for (Identity* side : {&report.reference, &report.target}) {
    if (side->precision) side->arithmetic = DeviceModel{number_of(*side->precision)};
  }
  std::optional<DeviceModel>& device = report.target.arithmetic;
  if (!device) return;
  for (const Finding& finding : report.findings) {
    const auto* overflow = find_fact<OnsetFact, Overflowed>(finding.facts);
    if (overflow != nullptr && overflow->type == report.target.precision && overflow->saturates && !device->overflow)
      device->overflow = *overflow->saturates ? Overflow::saturates : Overflow::inf;
    const auto* underflow = find_fact<OnsetFact, Underflowed>(finding.facts);
    if (underflow != nullptr && underflow->type == report.target.precision && underflow->flushes && !device->subnormals)
      device->subnormals = *underflow->flushes ? Subnormals::flushed : Subnormals::kept;
  }
}

}  // namespace

void judge_rows(const MeasuredRows& measured, Report& report) {
  Advisor(measured, report).advise();
  describe_arithmetic(report);
  decide(report);
}

}  // namespace whydiff
