#include "onset/column_advisor.h"

#include <algorithm>

#include "align/columns.h"
#include "core/error.h"
#include "core/ranges.h"
#include "findings/verdict.h"
#include "onset/final_states.h"

namespace whydiff {
namespace {

/// A long table's evidence lists this many rows of each kind.
constexpr std::size_t kMostListedRows = 4096;

std::string columns_text(const Names& names) {
  return fmt::format("column{} {}", names.size() == 1 ? "" : "s", listed(names));
}

/// "rows 0-3 (R from 0.1 to 16.7)", by a first column that is a parameter or the time.
std::string rows_text(const Variables& table, const Shape& rows) {
  const Variable& key = table.columns[0];
  const bool is_key = table.has_headings && key.metrics.unequal_count == 0 &&
                      std::ranges::adjacent_find(key.expected, std::greater_equal()) == key.expected.end();
  std::string ranges = ranges_text("row", rows);
  if (!is_key || rows.back() - rows.front() >= std::ssize(rows)) return ranges;
  if (rows.size() == 1) return fmt::format("{} ({} = {:.4g})", ranges, key.name, key.expected[rows[0]]);
  return fmt::format("{} ({} from {:.4g} to {:.4g})", ranges, key.name, key.expected[rows.front()],
                     key.expected[rows.back()]);
}

Evidence evidence_of(const Variables& table) {
  const auto first_of = [](const Shape& rows) {
    return Shape(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(std::min(rows.size(), kMostListedRows)));
  };
  return {{"columns", table.failing_names()},
          {"agreeing_rows", first_of(table.agreeing_rows)},
          {"parted_rows", first_of(table.parted_rows)}};
}

void describe_difference(const Variables& table, Finding& finding) {
  const std::string columns = columns_text(table.failing_names());
  finding.summary = table.parted_rows.empty()
                        ? fmt::format("The tables differ in {}.", columns)
                        : fmt::format("The tables part in {}, in {}.", rows_text(table, table.parted_rows), columns);
  finding.examples = table.examples();
  finding.details.clear();
  if (!table.agreeing_rows.empty() && !table.parted_rows.empty()) {
    finding.details.push_back(
        fmt::format("They agree in {}{}. Rows count from 0.", rows_text(table, table.agreeing_rows),
                    table.agreement == 0 ? "" : fmt::format(", to {:.1g} of each column's size", table.agreement)));
  }
  finding.advice = "Save what goes into those values on both sides, and compare that, to find where they first part.";
}

void report_failing_columns(const Variables& table, const TensorPair& pair, bool alone, TensorRow& row,
                            Report& report) {
  const bool was_met = std::exchange(row.meets_requirement, false);
  const auto is_its_failure = [&](const Finding& finding) {
    return finding.tensor == row.name && verdict_of(finding.cause) == Verdict::fail;
  };
  auto finding = std::ranges::find_if(report.findings, is_its_failure);
  if (finding == report.findings.end()) {
    // An earlier tensor has the blame.
    if (!was_met) return;
    finding = report.findings.insert(finding, {Cause::divergence, {}, row.name, row.index});
  }
  for (EvidenceItem& fact : evidence_of(table)) finding->evidence.push_back(std::move(fact));
  if (finding->cause != Cause::divergence || (!alone && !was_met)) {
    finding->details.push_back(fmt::format("The difference is in {}.", columns_text(table.failing_names())));
    return;
  }
  describe_difference(table, *finding);
  if (alone) weigh_chaos(table, pair.reference.origin, pair.target.origin, *finding);
}

void note_noise(const Variables& table, const Requirement& requirement, const std::string& tensor, Report& report) {
  Names names;
  Names doubtful;
  for (const Variable& variable : table.columns) {
    if (variable.is_noise && !requirement.met_by(variable.metrics))
      (variable.may_be_quantity ? doubtful : names).push_back(variable.name);
  }
  if (!doubtful.empty()) {
    report.findings.push_back(unmeasured_finding(
        Gap::experiment, tensor,
        fmt::format(
            "The values in {} are unrelated on the two sides, but small enough to be the rounding of larger ones.",
            columns_text(doubtful)),
        "If they are only noise, give --atol of their size. If they are a quantity, the target is wrong."));
  }
  if (names.empty()) return;
  report.notes.push_back(fmt::format(
      "Taken for noise, as the differences are no more than the rounding of larger values or of printing: {}.",
      columns_text(names)));
}

void advise_on_pair(const TensorPair& pair, bool alone, const Options& options, TensorRow& row, Report& report) {
  const formats::Reader reference = pair.reference.open();
  const formats::Reader target = pair.target.open();
  if (const std::string unpaired = unpaired_columns_text(reference, target); !unpaired.empty()) {
    // With no column in common, that is all there is to say about it.
    if (element_count(reference->shape()) == 0 && alone) report.findings.clear();
    report.findings.push_back(unmeasured_finding(Gap::tensors, row.name, unpaired, kUnpairedColumnsAdvice));
  }
  if (!row.metrics || (row.role != Role::output && (row.meets_requirement || row.role == Role::input))) return;
  std::optional<Variables> table = variables_of(reference, target, alone, options.requirement);
  if (!table) return;
  if (!row.meets_requirement && table->failing_names().empty()) table->blame_parted_columns();
  if (!table->failing_names().empty()) report_failing_columns(*table, pair, alone, row, report);
  if (row.meets_requirement) note_noise(*table, options.requirement, row.name, report);
}

}  // namespace

void advise_on_columns(const Pairing& pairing, const Options& options, Report& report) {
  const bool alone = pairing.pairs.size() == 1;
  for (std::size_t i = 0; i < pairing.pairs.size(); ++i) {
    const TensorPair& pair = pairing.pairs[i];
    try {
      if (may_be_table(pair.reference, alone) || may_be_table(pair.target, alone))
        advise_on_pair(pair, alone, options, report.tensors[i], report);
    } catch (const Error&) {
      // Its row already says that it cannot be read.
    }
  }
  decide(report);
}

}  // namespace whydiff
