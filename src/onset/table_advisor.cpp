#include "onset/table_advisor.h"

#include <algorithm>
#include <span>

#include "align/name_hints.h"
#include "core/error.h"
#include "formats/result_table.h"
#include "onset/advisor.h"
#include "onset/ascend_advisor.h"
#include "onset/table_rows.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using namespace onset_facts;
using Rows = std::span<AscendRow>;

/// What the last of a cosine's six decimals stands for, as a relative error.
constexpr double kCosineResolution = 1.5e-3;

bool is_called(const AscendRow& row, const std::string& name) {
  if (row.tensor == name) return true;
  if (is_operator_input(row)) return false;
  return row.node == name || row.tensor == name + ":output:0" ||
         std::ranges::count(split(row.reference_nodes, ','), name) > 0;
}

void assign_named(const Names& names, std::string_view option, Role role, const std::string& path, Rows rows) {
  for (const std::string& name : names) {
    bool found = false;
    for (AscendRow& row : rows) {
      if (is_called(row, name)) std::tie(row.role, found) = std::pair(role, true);
    }
    if (!found)
      throw Error("{} names \"{}\", which is not in {}. Give a name from its NPUDump column.", option, name, path);
  }
}

/// Adds a note if the outputs had to be guessed.
void assign_roles(const Options& options, const std::string& path, Rows rows, Facts& notes) {
  const auto is_result = [](const AscendRow& row) { return row.has_counterpart && !is_operator_input(row); };
  const bool marked = std::ranges::count(rows, true, &AscendRow::marked_as_output) > 0;
  auto last = std::find_if(rows.rbegin(), rows.rend(), [](const AscendRow& row) { return row.has_counterpart; });
  if (last == rows.rend()) last = rows.rbegin();
  for (AscendRow& row : rows) {
    // With AIPP, the device's input is an image of bytes that is not meant to equal the reference's.
    if (options.input_nodes.empty() && align::is_ascend_input(row.op_type) && !mixes_kinds(row)) row.role = Role::input;
    const bool decides =
        marked ? row.marked_as_output && !is_operator_input(row) : row.index == last->index && is_result(row);
    if (options.output_nodes.empty() && decides) row.role = Role::output;
  }
  assign_named(options.output_nodes, "--output-nodes", Role::output, path, rows);
  assign_named(options.input_nodes, "--input-nodes", Role::input, path, rows);
  if (std::ranges::count(rows, Role::output, &AscendRow::role) == 0 && last->role != Role::input)
    last->role = Role::output;
  if (marked || !options.output_nodes.empty() || rows.size() == 1) return;
  notes.emplace_back(OnsetFact{LastOperatorTakenAsOutput{last->index, last->index != rows.back().index}});
}

/// Several steps or samples lie one after another, each in order and from the same first tensor.
std::vector<Rows> runs_in(Rows rows) {
  const auto last_part = [](const AscendRow& row) { return split(row.name(), '/').back(); };
  std::vector<Rows> runs;
  for (auto begin = rows.begin(); begin != rows.end();) {
    if (begin->index != rows[0].index || last_part(*begin) != last_part(rows[0])) return {rows};
    const auto end = std::ranges::is_sorted_until(begin, rows.end(), {}, &AscendRow::index);
    runs.emplace_back(begin, end);
    begin = end;
  }
  // A single row that was added at the end is no run.
  return runs.back().size() > 1 ? runs : std::vector{rows};
}

/// A table has no values to show a precision, only the types that they were saved in.
std::optional<DType> precision_of(Rows rows, std::string AscendRow::*type) {
  std::vector<std::optional<DType>> types;
  for (const AscendRow& row : rows) {
    for (const auto& [name, dtype] :
         {std::pair("float16", DType::f16), {"bfloat16", DType::bf16}, {"float32", DType::f32}}) {
      if (row.*type == name) types.emplace_back(dtype);
    }
  }
  return prevailing_precision(types);
}

Report advise_on_run(Rows run, bool has_distances, const Options& options, const Facts& notes) {
  TableRows measured(run, has_distances, options.requirement);
  RowCounts counts;
  for (std::size_t i = 0; i < run.size(); ++i) {
    run[i].meets_requirement = measured.rows[i].meets_requirement;
    ++(measured.rows[i].is_measured() ? counts.judged
       : run[i].has_counterpart       ? counts.without_figures
                                      : counts.without_counterpart);
    counts.failing += measured.rows[i].fails() ? 1 : 0;
  }
  Report report{.command = "advise", .notes = {OnsetFact{counts}}};
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  if (!has_distances) report.notes.emplace_back(OnsetFact{NoDistanceColumn{}});
  report.reference.precision = precision_of(run, &AscendRow::reference_type);
  report.target.precision = precision_of(run, &AscendRow::target_type);
  measured.knows_outputs = !options.output_nodes.empty();
  measured.resolution = has_distances ? 0 : kCosineResolution;
  judge_rows(measured, report);
  return report;
}

int gravity_of(const Report& report) {
  if (report.verdict() != Verdict::pass) return report.verdict() == Verdict::fail ? 3 : 2;
  return report.findings[0].cause == Cause::consistent ? 0 : 1;
}

}  // namespace

Report advise_on_table(const std::string& path, const Options& options) {
  formats::ResultTable table = formats::read_result_table(path);
  const auto advice = std::make_shared<AscendAdvice>(answer_as_ascend(table.rows, options.input_nodes));
  advice->rows = std::move(table.rows);
  std::vector<Rows> runs = runs_in(advice->rows);
  Facts notes;
  if (runs.size() == 1 && !std::ranges::is_sorted(runs[0], {}, &AscendRow::index)) {
    std::ranges::stable_sort(runs[0], {}, &AscendRow::index);
    notes.emplace_back(OnsetFact{RowsSorted{}});
  }
  assign_roles(options, path, advice->rows, notes);
  Report report;
  std::int64_t shown = 0;
  for (std::int64_t i = 0; i < std::ssize(runs); ++i) {
    Report its = advise_on_run(runs[i], table.has_relative_l2, options, notes);
    if (i == 0 || gravity_of(its) > gravity_of(report)) std::tie(report, shown) = std::pair(std::move(its), i);
  }
  if (runs.size() > 1) report.notes.emplace_back(OnsetFact{SeveralRuns{std::ssize(runs), shown + 1}});
  report.reference.label = report.target.label = path;
  report.ascend = advice;
  return report;
}

}  // namespace whydiff
