#include "onset/table_advisor.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "core/error.h"
#include "core/thresholds.h"
#include "findings/rows.h"
#include "formats/result_table.h"
#include "onset/ascend_advisor.h"
#include "onset/dead_ends.h"
#include "onset/table_row.h"

namespace whydiff {
namespace {

using Rows = std::span<AscendRow>;

/// What the last of a cosine's six decimals stands for, as a relative error.
constexpr double kCosineResolution = 1.5e-3;
/// Each failing output is traced back through the whole table, and more of them would say nothing new.
constexpr std::size_t kMostOutputs = 100;

bool is_fused(const AscendRow& row) { return row.reference_nodes.find(',') != std::string::npos; }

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

/// Gives a note on the outputs if they had to be guessed.
std::string assign_roles(const Options& options, const std::string& path, Rows rows) {
  const auto is_result = [](const AscendRow& row) { return row.has_counterpart && !is_operator_input(row); };
  const bool marked = std::ranges::count(rows, true, &AscendRow::marked_as_output) > 0;
  auto last = std::find_if(rows.rbegin(), rows.rend(), [](const AscendRow& row) { return row.has_counterpart; });
  if (last == rows.rend()) last = rows.rbegin();
  for (AscendRow& row : rows) {
    // With AIPP, the device's input is an image of bytes that is not meant to equal the reference's.
    if (options.input_nodes.empty() && row.op_type == "Data" && !mixes_kinds(row)) row.role = Role::input;
    const bool decides =
        marked ? row.marked_as_output && !is_operator_input(row) : row.index == last->index && is_result(row);
    if (options.output_nodes.empty() && decides) row.role = Role::output;
  }
  assign_named(options.output_nodes, "--output-nodes", Role::output, path, rows);
  assign_named(options.input_nodes, "--input-nodes", Role::input, path, rows);
  if (std::ranges::count(rows, Role::output, &AscendRow::role) == 0 && last->role != Role::input)
    last->role = Role::output;
  if (marked || !options.output_nodes.empty() || rows.size() == 1) return "";
  return fmt::format("The output is taken to be the last operator{}, #{}. --output-nodes names others.",
                     last->index == rows.back().index ? "" : " that has a counterpart", last->index);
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

class TableAdvisor {
 public:
  TableAdvisor(bool sees_scale, const Requirement& requirement, Rows rows, Report& report)
      : sees_scale_(sees_scale), rows_(rows), report_(report) {
    const bool has_f16 = std::ranges::count(rows, "float16", &AscendRow::target_type) > 0;
    course_.rounding = !sees_scale_ ? kCosineResolution : has_f16 ? format_of(DType::f16).unit_roundoff : 0;
    for (AscendRow& row : rows) {
      const Course::Step& step = course_.steps.emplace_back(step_of(row, requirement));
      if (step.measured) row.meets_requirement = !step.fails;
      if (row.role == Role::output && step.fails && failing_outputs_.size() < kMostOutputs)
        failing_outputs_.push_back(course_.steps.size() - 1);
    }
  }

  void advise(bool outputs_given) {
    if (!check_inputs()) explain_outputs();
    check_marked_overflow();
    check_coverage();
    if (report_.findings.empty() && !outputs_given) doubt_outputs();
    if (report_.findings.empty()) add_passing_finding();
    add_notes();
    decide(report_);
  }

 private:
  const Course::Step& step(std::size_t i) const { return course_.steps[i]; }

  Finding placed(Finding finding, std::size_t i) const {
    const AscendRow& row = rows_[i];
    if (!row.node.empty()) finding.nodes = {row.node};
    finding.tensor = row.name();
    finding.index = row.index;
    if (is_fused(row) && row.reference_nodes != row.node) {
      const Names fused = split(row.reference_nodes, ',');
      finding.details.push_back(fmt::format("It stands for these operators of the reference: {}.", listed(fused)));
      finding.evidence.push_back({"reference_nodes", fused});
    }
    if (!row.fail_reason.empty()) finding.details.push_back("The table says: " + as_sentence(row.fail_reason));
    if (!row.op_type.empty()) finding.evidence.push_back({"op_type", row.op_type});
    if (!std::isnan(row.metrics.cosine)) finding.evidence.push_back({"cosine", row.metrics.cosine});
    if (!std::isnan(row.metrics.relative_l2)) finding.evidence.push_back({"relative_l2", row.metrics.relative_l2});
    return finding;
  }

  /// Whether an input differs.
  bool check_inputs() {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const bool is_suspect = !failing_outputs_.empty() && step(i).level > thresholds::kInputFitResidual;
      if (rows_[i].role != Role::input || !step(i).measured || !(step(i).fails || is_suspect)) continue;
      Finding finding = classify_row(rows_[i]);
      if (finding.cause != Cause::overflow || !accounts_for_overflow(rows_[i])) {
        finding = {Cause::input_mismatch};
        finding.summary = fmt::format("The two sides were given different inputs: {}.", error_text(rows_[i]));
        finding.advice = "Give both sides the same file and the same preprocessing, AIPP included, then compare again.";
      }
      report_.findings.push_back(placed(std::move(finding), i));
    }
    return !report_.findings.empty();
  }

  void explain_outputs() {
    // Among outputs alone, no row is known to feed another.
    const bool only_outputs = rows_.size() > 1 && std::ranges::count(rows_, Role::intermediate, &AscendRow::role) == 0;
    std::map<std::size_t, Finding> findings;
    for (const std::size_t output : failing_outputs_) {
      const auto [start, dips] = only_outputs ? Course::Start{output} : course_.start_of(output);
      if (findings.contains(start)) continue;
      Finding& finding = findings[start] = classify_row(rows_[start]);
      if (only_outputs) {
        if (finding.cause == Cause::divergence)
          finding.summary = fmt::format("It differs: {}.", error_text(rows_[start]));
        finding.details.emplace_back("The table has only outputs, so the error may start in any operator before this.");
      } else {
        describe_earlier_rows(start, dips, finding);
      }
    }
    for (auto& [start, finding] : findings) {
      report_.findings.push_back(placed(std::move(finding), start));
      blamed_.insert(start);
    }
  }

  void describe_earlier_rows(std::size_t start, const std::vector<std::size_t>& dips, Finding& finding) const {
    if (is_operator_input(rows_[start])) {
      finding.details.emplace_back(
          "This is an input of the operator: a weight that differs, or the result of one that was not compared.");
    }
    std::size_t before = start;
    while (before > 0 && !step(before - 1).measured) --before;
    if (before < start) {
      finding.details.push_back(
          fmt::format("It may start in the {} just before, from #{}, which could not be compared.",
                      counted(start - before, "row"), rows_[before].index));
    }
    Names names;
    for (const std::size_t dip : dips) names.push_back(rows_[dip].name());
    describe_what_precedes(before == 0 && rows_.size() > 1, names, finding);
  }

  /// Clipping hardly moves a cosine, so a mark that the row's own figures cannot weigh fails, and comes first.
  void check_marked_overflow() {
    const auto row = std::ranges::find_if(rows_, [&](const AscendRow& each) {
      return each.marked_as_overflow && !(sees_scale_ && accounts_for_overflow(each));
    });
    if (row == rows_.end()) return;
    const std::size_t i = row - rows_.begin();
    Finding finding = placed(classify_row(*row), i);
    if (blamed_.contains(i)) {
      const auto same = std::ranges::find_if(report_.findings, [&](const Finding& each) {
        return each.index == finding.index && each.tensor == finding.tensor;
      });
      std::rotate(report_.findings.begin(), same, same + 1);
      return;
    }
    // What starts later may well follow from it.
    std::erase_if(report_.findings,
                  [&](const Finding& each) { return each.index > row->index && each.cause != Cause::input_mismatch; });
    if (!report_.findings.empty() && report_.findings[0].index < row->index) {
      finding.details.push_back(fmt::format("The sides already differ at #{}, which may be what causes it.",
                                            report_.findings[0].index.value_or(0)));
    } else if (failing_outputs_.empty()) {
      finding.details.emplace_back("No output is shown to miss the requirement, so it may have done no harm.");
    }
    report_.findings.insert(report_.findings.begin(), std::move(finding));
  }

  void check_coverage() {
    const auto is_blank = [&](std::size_t i) { return !step(i).measured; };
    std::size_t output = 0;
    // Where every output was named as an input, the inputs decide.
    const Role deciding = std::ranges::count(rows_, Role::output, &AscendRow::role) > 0 ? Role::output : Role::input;
    while (output < rows_.size() && (rows_[output].role != deciding || !is_blank(output))) ++output;
    if (output == rows_.size()) return;
    // The finding is placed where the figures end.
    std::size_t first = output;
    std::size_t before = output;
    for (; before > 0 && is_blank(before - 1); --before) {
      if (rows_[before - 1].has_counterpart) first = before - 1;
    }
    Finding finding = unmeasured_finding(
        Gap::tensors, "",
        first == output ? fmt::format("The table has no figures that settle the output \"{}\".", rows_[output].name())
                        : fmt::format("The table has no figures from here to the output \"{}\".", rows_[output].name()),
        "Give the two dumps to `whydiff compare`, or name other outputs with --output-nodes.");
    if (!rows_[first].has_counterpart) {
      finding.details.emplace_back("It has no counterpart on the other side.");
    } else if (rows_[first].fail_reason.empty()) {
      finding.details.emplace_back(
          "Ascend writes NaN for a tensor that has NaN or Inf, is all zeros on one side, or was not dumped.");
    }
    if (before > 0 && step(before - 1).fails) {
      finding.details.push_back(
          fmt::format("The last row with figures misses the requirement; its error starts at #{}.",
                      rows_[course_.start_of(before - 1).step].index));
    }
    report_.findings.push_back(placed(std::move(finding), first));
  }

  /// Ascend never marks a fused operator as an output.
  void doubt_outputs() {
    const bool has_marks = std::ranges::count(rows_, true, &AscendRow::marked_as_output) > 0;
    std::vector<Trail> trails;
    for (const AscendRow& row : rows_) {
      const bool is_unmarked = !has_marks || is_fused(row);
      trails.push_back({row.node, row.op_type, static_cast<std::int64_t>(row.count.value_or(0)),
                        is_unmarked && row.role == Role::intermediate && !is_operator_input(row)});
    }
    const std::vector<std::size_t> ends = find_dead_ends(course_, trails);
    Names names;
    for (const std::size_t i : ends) names.push_back(rows_[i].name());
    if (!ends.empty()) report_.findings.push_back(placed(dead_end_finding(names, error_text(rows_[ends[0]])), ends[0]));
  }

  void add_passing_finding() {
    Names dips;
    Finding finding{Cause::consistent};
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (!step(i).fails) continue;
      if (dips.empty()) {
        finding.details.push_back(fmt::format("Here: {}.", error_text(rows_[i])));
        finding = placed(std::move(finding), i);
      }
      dips.push_back(rows_[i].name());
    }
    if (dips.empty()) {
      finding.summary = "Every row that has figures meets the requirement.";
      finding.advice = kConsistentAdvice;
    } else {
      describe_dips(dips, std::ranges::any_of(rows_, misplaces_non_finite), finding);
    }
    report_.findings.push_back(std::move(finding));
  }

  void add_notes() {
    const auto missed = std::ranges::count(course_.steps, true, &Course::Step::fails);
    const auto measured = std::ranges::count(course_.steps, true, &Course::Step::measured);
    const auto lone = std::ranges::count(rows_, false, &AscendRow::has_counterpart);
    std::string counts =
        fmt::format("{} judged, {} outside the requirement", counted(measured, "row"), with_commas(missed));
    if (lone > 0) counts += fmt::format("; {} with no counterpart", with_commas(lone));
    if (const auto blank = std::ssize(rows_) - measured - lone; blank > 0)
      counts += fmt::format("; {} without figures", with_commas(blank));
    report_.notes.insert(report_.notes.begin(), as_sentence(counts));
    if (!sees_scale_) {
      report_.notes.emplace_back("The table has no RelativeEuclideanDistance, so an error of scale would not show.");
    }
  }

  bool sees_scale_;
  Rows rows_;
  Report& report_;
  Course course_;
  std::vector<std::size_t> failing_outputs_;
  std::set<std::size_t> blamed_;
};

int gravity_of(const Report& report) {
  if (report.verdict() != Verdict::pass) return report.verdict() == Verdict::fail ? 3 : 2;
  return report.findings[0].cause == Cause::consistent ? 0 : 1;
}

std::string headline_of(const Report& report, const std::string& path) {
  switch (report.verdict()) {
    case Verdict::pass: return fmt::format("the outputs in {} meet the requirement", path);
    case Verdict::fail: return fmt::format("{} shows a fault", path);
    default: return fmt::format("{} does not show whether the outputs are right", path);
  }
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
    notes.emplace_back("The rows were put in the order of their Index. Ascend's advisor takes them as they lie.");
  }
  if (std::string note = assign_roles(options, path, advice->rows); !note.empty()) notes.push_back(std::move(note));
  Report report;
  std::size_t shown = 0;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Report its{"advise"};
    its.notes = notes;
    TableAdvisor(table.has_relative_l2, options.requirement, runs[i], its).advise(!options.output_nodes.empty());
    if (i == 0 || gravity_of(its) > gravity_of(report)) std::tie(report, shown) = std::pair(std::move(its), i);
  }
  if (runs.size() > 1) {
    report.notes.push_back(fmt::format("The table holds {} runs, each judged by itself. The report is about run {}.",
                                       runs.size(), shown + 1));
  }
  report.headline = headline_of(report, path);
  report.ascend = advice;
  return report;
}

}  // namespace whydiff
