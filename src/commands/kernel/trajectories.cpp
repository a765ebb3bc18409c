#include "commands/kernel/trajectories.h"

#include <algorithm>
#include <numeric>

#include "align/columns.h"
#include "commands/kernel/items.h"
#include "commands/kernel/thresholds.h"
#include "commands/kernel/trajectory_findings.h"
#include "commands/kernel/variables.h"
#include "core/error.h"
#include "findings/verdict.h"
#include "formats/open.h"

namespace whydiff {
namespace kernel {
namespace {

using namespace kernel_facts;

SeparationCurve curve_of(const Histories& histories, std::size_t item) {
  SeparationCurve curve{static_cast<std::int64_t>(item), histories.name(),
                        std::vector<std::int64_t>(histories.frames()), histories[item].separation};
  std::iota(curve.steps.begin(), curve.steps.end(), 0);
  decimate(curve);
  return curve;
}

std::shared_ptr<KernelResults> results_of(const std::vector<Histories>& tensors, const std::vector<KernelItem>& rows) {
  auto results = std::make_shared<KernelResults>();
  results->item_count = std::ssize(rows);
  results->parting_separation = kParted;
  for (const std::size_t i : notable_items(rows, kMostItems)) results->items.push_back(rows[i]);
  const std::vector<std::size_t> plotted = notable_items(rows, kMostCurves);
  std::size_t first = 0;
  for (const Histories& histories : tensors) {
    results->steps = std::max<std::int64_t>(results->steps, histories.frames());
    for (const std::size_t i : plotted) {
      if (i >= first && i < first + histories.size()) results->curves.push_back(curve_of(histories, i - first));
    }
    first += histories.size();
  }
  return results;
}

std::vector<TensorPair> chosen_pairs(const Pairing& pairing, const Names& typed) {
  if (typed.empty()) return pairing.pairs;
  std::vector<TensorPair> chosen;
  for (const std::string& name : typed) {
    const auto pair = std::ranges::find_if(pairing.pairs, [&](const TensorPair& one) { return is_called(one, name); });
    if (pair == pairing.pairs.end())
      throw Error("--output-nodes names \"{}\", which is not a tensor of both sides.", name);
    chosen.push_back(*pair);
  }
  return chosen;
}

/// Adds a gap to the report for whatever the reference has, and cannot be compared.
std::vector<Histories> open_histories(const Pairing& pairing, int time_axis, const Options& options, Report& report) {
  std::vector<Histories> tensors;
  Names obstacles;
  const auto add_gap = [&](Gap gap, const std::string& name, Fact fact) {
    report.findings.push_back(unmeasured_finding(gap, pairing.pairs.size() > 1 ? name : "", std::move(fact)));
  };
  for (const TensorPair& pair : chosen_pairs(pairing, options.output_nodes)) {
    const formats::Reader reference = pair.reference.open();
    const formats::Reader target = pair.target.open();
    if (const auto unpaired = unpaired_columns(reference, target)) {
      add_gap(Gap::tensors, pair.name, AlignFact{*unpaired});
      if (element_count(reference->shape()) == 0) {
        obstacles.push_back(fmt::format("No column has a partner: the reference has {}, and the target {}.",
                                        listed(unpaired->reference.headings), listed(unpaired->target.headings)));
      }
    }
    try {
      require_trajectories(pair.name, reference->shape(), target->shape(), time_axis);
    } catch (const Error& error) {
      obstacles.emplace_back(error.what());
      if (!identical(reference->load(), target->load()))
        add_gap(Gap::tensors, pair.name, KernelFact{NoTrajectory{error.what()}});
      continue;
    }
    const Histories& added =
        tensors.emplace_back(pairing.pairs.size() > 1 ? pair.name : "", reference, target, time_axis, options);
    if (reference->shape() == target->shape()) continue;
    report.notes.emplace_back(KernelFact{UnequalLengths{pair.name, static_cast<std::int64_t>(added.frames())}});
    if (added.is_cut_short()) add_gap(Gap::experiment, pair.name, KernelFact{TargetEndsEarly{}});
  }
  if (tensors.empty()) {
    throw Error("--time-axis {} finds no trajectory in both {} and {}. {}", time_axis, report.reference.label,
                report.target.label, obstacles.empty() ? "No tensor has the same name in both." : obstacles[0]);
  }
  if (options.output_nodes.empty() && !pairing.unpaired_reference.empty()) {
    add_gap(Gap::tensors, "", KernelFact{UnpairedTrajectories{pairing.unpaired_reference}});
  }
  return tensors;
}

std::vector<KernelItem> judge_items(std::vector<Histories>& tensors, Facts& notes) {
  const Variables variables(tensors);
  if (variables.noise_count() > 0) notes.emplace_back(KernelFact{NoiseLeftOut{variables.noise_count()}});
  Crowd crowd;
  for (const Histories& histories : tensors) {
    for (std::size_t item = 0; item < histories.size(); ++item) crowd.add(histories[item]);
  }
  std::vector<KernelItem> rows;
  for (const Histories& histories : tensors) {
    for (std::size_t item = 0; item < histories.size(); ++item) rows.push_back(judge_item(histories, item, crowd));
  }
  variables.judge_small_ones(crowd, rows);
  settle_unclear(rows);
  return rows;
}

}  // namespace
}  // namespace kernel

Report compare_trajectories(const TrajectoryRequest& request, int time_axis, const Options& options) {
  using namespace kernel;
  const Pairing pairing =
      pair_tensors(request.reference_arrays ? *request.reference_arrays : open_tensors(request.reference),
                   request.target_arrays ? *request.target_arrays : open_tensors(request.target));
  Report report{"compare", "", {request.reference}, {request.target}};
  report.unpaired_reference = pairing.unpaired_reference;
  report.unpaired_target = pairing.unpaired_target;
  std::vector<Histories> tensors = open_histories(pairing, time_axis, options, report);
  const std::vector<KernelItem> rows = judge_items(tensors, report.notes);
  for (std::size_t first = 0; const Histories& histories : tensors) {
    add_findings(histories, std::span(rows).subspan(first, histories.size()), report.findings);
    first += histories.size();
  }
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    return finding.cause == Cause::divergence ? find_fact<KernelFact, Jump>(finding.facts)->steps.first : 0;
  });
  if (report.findings.empty()) report.findings.push_back(consistent_finding(rows, tensors.size() == 1));
  report.kernel = results_of(tensors, rows);
  report.notes.emplace_back(KernelFact{NothingWasRerun{}});
  decide(report);
  return report;
}

}  // namespace whydiff
