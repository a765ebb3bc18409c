#include "commands/compare/paired_runs.h"

#include <algorithm>
#include <set>

#include "core/parallel.h"
#include "findings/facts/compare.h"
#include "findings/rows.h"
#include "formats/open.h"

namespace whydiff {
namespace {

using formats::Tree;

struct Run {
  std::string name;
  /// Ranks of one step share this.
  std::string step;
  Report report;
};

void append(Names& names, const Names& more, const std::string& prefix = "") {
  for (const std::string& name : more) names.push_back(prefix + name);
}

std::pair<Tree, Tree> open_sides(const CompareRequest& request, Facts& notes) {
  std::pair<Tree, Tree> sides;
  if (request.target.empty()) {
    const Tree both = open_tree(request.reference);
    notes = both.notes;
    sides = split_sides(both, notes);
  } else {
    parallel_for(2, [&](std::int64_t side) {
      const std::string& path = side == 0 ? request.reference : request.target;
      const std::optional<TensorSource>& arrays = side == 0 ? request.reference_arrays : request.target_arrays;
      Tree& tree = side == 0 ? sides.first : sides.second;
      tree = arrays ? Tree{path, {{{}, *arrays}}} : open_tree(path);
      // A model shows whether the names are its tensors' or its nodes', and how they were changed.
      if (arrays && !request.model.empty()) tree.parts[0].source.true_names = false;
    });
  }
  for (Tree* tree : {&sides.first, &sides.second}) {
    formats::gather_runs(*tree);
    notes.insert(notes.end(), tree->notes.begin(), tree->notes.end());
  }
  return sides;
}

std::string step_of(Names path) {
  std::erase_if(path, formats::names_a_rank);
  return joined(path, "/");
}

double largest_error(const Report& report) {
  double largest = 0;
  for (const TensorRow& row : report.tensors) {
    if (row.role == Role::output && row.metrics) largest = std::max(largest, error_level(*row.metrics));
  }
  return largest;
}

/// Of the first step that fails, the rank that does so earliest; else a run that could not be judged; else the worst.
const Run& decisive_among(const std::vector<Run>& runs) {
  const auto verdict = [](const Run& run) { return run.report.verdict(); };
  auto chosen = std::ranges::find(runs, Verdict::fail, verdict);
  for (auto run = chosen; run != runs.end(); ++run) {
    if (verdict(*run) != Verdict::fail || run->step != chosen->step) continue;
    if (run->report.findings[0].index < chosen->report.findings[0].index) chosen = run;
  }
  if (chosen == runs.end()) chosen = std::ranges::find(runs, Verdict::inconclusive, verdict);
  if (chosen != runs.end()) return *chosen;
  return *std::ranges::max_element(runs, {}, [](const Run& run) {
    return std::pair(run.report.findings[0].cause != Cause::consistent, largest_error(run.report));
  });
}

Report combined(const std::vector<Run>& runs) {
  const Run& decisive = decisive_among(runs);
  const auto prefix_of = [](const Run& run) { return run.name.empty() ? "" : run.name + "/"; };
  Report report = decisive.report;
  for (Finding& finding : report.findings) {
    if (!finding.tensor.empty()) finding.tensor.insert(0, prefix_of(decisive));
  }
  report.diagnosed_sample = decisive.name;
  report.tensors.clear();
  report.unpaired_reference.clear();
  report.unpaired_target.clear();
  std::vector<compare_facts::OtherRunsDoNotPass::Run> others;
  for (const Run& run : runs) {
    const Report& its = run.report;
    report.samples.push_back({run.name, its.verdict() == Verdict::fail, largest_error(its)});
    for (const TensorRow& row : its.tensors) report.tensors.emplace_back(row).name.insert(0, prefix_of(run));
    append(report.unpaired_reference, its.unpaired_reference, prefix_of(run));
    append(report.unpaired_target, its.unpaired_target, prefix_of(run));
    if (&run == &decisive) continue;
    // It is of the first run that fails.
    if (its.reproducer) report.reproducer = its.reproducer;
    if (report.healthy_operators) *report.healthy_operators += its.healthy_operators.value_or(0);
    if (its.verdict() == Verdict::pass) continue;
    auto& other = others.emplace_back();
    other.name = run.name;
    if (!its.findings.empty())
      std::tie(other.cause, other.tensor) = std::tie(its.findings[0].cause, its.findings[0].tensor);
  }
  if (!others.empty()) report.notes.emplace_back(CompareFact{compare_facts::OtherRunsDoNotPass{others}});
  return report;
}

void add_unpaired_runs(const RunPairing& pairing, Report& report) {
  for (const std::string& run : pairing.unpaired_reference) report.unpaired_reference.push_back(run + "/");
  for (const std::string& run : pairing.unpaired_target) report.unpaired_target.push_back(run + "/");
  if (pairing.unpaired_reference.empty() || report.verdict() != Verdict::pass) return;
  report.findings = {
      unmeasured_finding(Gap::tensors, "", CompareFact{compare_facts::RunsMissing{pairing.unpaired_reference}})};
}

}  // namespace

PairedRuns::PairedRuns(const CompareRequest& request)
    : map_(request.map.empty() ? MapFile() : read_map_file(request.map)), dtype_(request.dtype) {
  std::tie(reference_, target_) = open_sides(request, notes_);
  check_rules(map_.reference, reference_);
  check_rules(map_.target, target_);
  pairing_ = pair_runs(reference_, target_, notes_);
}

Names PairedRuns::tensor_names() const {
  Names names;
  for (const auto& [r, t] : pairing_.pairs) {
    for (const formats::Part* part : {&reference_.parts[r], &target_.parts[t]}) {
      const std::string prefix = part->name() + "/";
      for (const TensorEntry& entry : part->source.entries) names.push_back(prefix + entry.name);
    }
  }
  return names;
}

std::pair<Described, Described> PairedRuns::take(std::size_t run) {
  const auto side = [&](formats::Part& part, const std::vector<Rule>& rules) {
    Described result = described(std::move(part.source), rules, dtype_);
    result.clues = std::move(part.clues);
    return result;
  };
  const auto [r, t] = pairing_.pairs[run];
  return {side(reference_.parts[r], map_.reference), side(target_.parts[t], map_.target)};
}

Report PairedRuns::conclude(std::vector<Report> reports) const {
  std::vector<Run> runs;
  for (std::size_t run = 0; run < size(); ++run) {
    const formats::Part& part = target_.parts[pairing_.pairs[run].second];
    runs.push_back({part.name(), step_of(part.path), std::move(reports[run])});
  }
  Report report = runs.size() == 1 ? std::move(runs[0].report) : combined(runs);
  report.reference.label = reference_.label;
  report.target.label = target_.label;
  add_unpaired_runs(pairing_, report);
  report.notes.insert(report.notes.begin(), notes_.begin(), notes_.end());
  return report;
}

}  // namespace whydiff
