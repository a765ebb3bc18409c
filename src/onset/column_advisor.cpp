#include "onset/column_advisor.h"

#include <algorithm>

#include "align/columns.h"
#include "core/error.h"
#include "findings/verdict.h"
#include "onset/final_states.h"

namespace whydiff {
namespace {

using namespace onset_facts;

ColumnsDiffer::Rows with_key(const Variables& table, const Shape& rows) {
  const Variable& key = table.columns[0];
  const bool is_key = table.has_headings && key.metrics.unequal_count == 0 &&
                      std::ranges::adjacent_find(key.expected, std::greater_equal()) == key.expected.end();
  if (!is_key || rows.empty() || rows.back() - rows.front() >= std::ssize(rows)) return {rows};
  return {rows, key.name, key.expected[rows.front()], key.expected[rows.back()]};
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
  const bool is_main = finding->cause == Cause::divergence && (alone || was_met);
  if (is_main) finding->examples = table.examples();
  finding->facts.emplace_back(OnsetFact{ColumnsDiffer{table.failing_names(), with_key(table, table.agreeing_rows),
                                                      with_key(table, table.parted_rows), table.agreement, is_main}});
  if (!alone || finding->cause != Cause::divergence) return;
  if (const auto fact = weigh_chaos(table, pair.reference.origin, pair.target.origin))
    finding->facts.emplace_back(*fact);
}

void note_noise(const Variables& table, const Requirement& requirement, const std::string& tensor, Report& report) {
  Names names;
  Names doubtful;
  for (const Variable& variable : table.columns) {
    if (variable.is_noise && !requirement.met_by(variable.metrics))
      (variable.may_be_quantity ? doubtful : names).push_back(variable.name);
  }
  if (!doubtful.empty()) {
    report.findings.push_back(unmeasured_finding(Gap::experiment, tensor, OnsetFact{NoiseColumns{doubtful, true}}));
  }
  if (!names.empty()) report.notes.emplace_back(OnsetFact{NoiseColumns{names}});
}

void advise_on_pair(const TensorPair& pair, bool alone, const Options& options, TensorRow& row, Report& report) {
  const formats::Reader reference = pair.reference.open();
  const formats::Reader target = pair.target.open();
  if (const auto unpaired = unpaired_columns(reference, target)) {
    // With no column in common, that is all there is to say about it.
    if (element_count(reference->shape()) == 0 && alone) report.findings.clear();
    report.findings.push_back(unmeasured_finding(Gap::tensors, row.name, AlignFact{*unpaired}));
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
