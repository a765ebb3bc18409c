#include "commands/kernel/trajectory_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "commands/kernel/items.h"
#include "commands/kernel/thresholds.h"
#include "findings/verdict.h"

namespace whydiff::kernel {
namespace {

/// "column humidity", "variable [2,1]".
std::string variable_text(const Histories& histories, const KernelItem& row) {
  if (const std::string heading = histories.heading_of(row.item); !heading.empty()) return "column " + heading;
  const Shape place = histories.place_of(row.item, row.variable.value_or(0));
  return place.empty() ? "the value" : fmt::format("variable [{}]", fmt::join(place, ","));
}

/// `steps` has the jump of each of the items, and `first` is the one that jumps first.
Finding jump_finding(const Histories& histories, const KernelItem& first, const std::vector<std::int64_t>& steps) {
  const std::string variable = variable_text(histories, first);
  const std::int64_t step = first.jump_step.value_or(0);
  Finding finding{Cause::divergence, {}, histories.name()};
  if (first.verdict == Cause::unmeasured) {
    finding = unmeasured_finding(
        Gap::experiment, histories.name(),
        fmt::format("The difference rises at {}, first in {}, but these frames cannot tell a defect from chaos between "
                    "two of them, or from the rounding of larger values.",
                    steps_text(steps), variable),
        "Save every step until the runs have parted. If these are every step, suspect a defect or a branch there; if "
        "a difference of this size does not matter, give it with --atol.");
  } else {
    finding.summary =
        fmt::format("The difference jumps at {}, first in {}, by more than rounding and its growth until then explain.",
                    steps_text(steps), variable);
    finding.advice =
        "Run that step on both sides from one saved state. If the values went through text, give their precision with "
        "--atol.";
  }
  const std::size_t element = first.variable.value_or(0);
  finding.examples = {histories.difference_at(first.item, element, step)};
  finding.evidence.push_back({"step", step});
  finding.evidence.push_back({"variable", histories.place_of(first.item, element)});
  if (const std::string heading = histories.heading_of(first.item); !heading.empty())
    finding.evidence.push_back({"column", heading});
  if (step == 0) finding.details.emplace_back("That is the first frame: check that both runs had the same start.");
  if (first.verdict == Cause::divergence && has_coarse_frames(histories[first.item])) {
    finding.details.emplace_back("The frames are far apart. If they skip steps, save every step to be sure.");
  }
  return finding;
}

Finding chaos_finding(const Histories& histories, const std::vector<std::int64_t>& steps) {
  Finding finding{Cause::chaotic, {}, histories.name()};
  finding.summary =
      fmt::format("The difference starts at rounding size and grows steadily, as chaos makes it: the runs part at {}.",
                  steps_text(steps));
  finding.evidence.push_back({"parting_step", std::ranges::min(steps)});
  finding.advice = "Compare statistics or short stretches, not final states.";
  return finding;
}

std::size_t most_different(const Histories& histories, std::size_t item, std::size_t frame) {
  std::pair<double, std::size_t> most;
  for (std::size_t element = 0; element < histories.width(); ++element) {
    const Difference difference = histories.difference_at(item, element, frame);
    const double error = distance(difference.expected, difference.got);
    if (error > most.first) most = {error, element};
  }
  return most.second;
}

}  // namespace

KernelItem judge_item(const Histories& histories, std::size_t item, const Crowd& crowd) {
  const History own = histories[item];
  const GrowthShape shape = shape_of_growth(own, crowd);
  const bool is_void = std::ranges::none_of(own.values, [](double value) { return std::isfinite(value); });
  KernelItem row{static_cast<std::int64_t>(item),
                 histories.name(),
                 shape.jump && !shape.is_unclear ? Cause::divergence
                 : shape.jump || is_void         ? Cause::unmeasured
                 : shape.is_exponential          ? Cause::chaotic
                                                 : Cause::consistent,
                 std::ranges::max(own.separation),
                 own.separation.back(),
                 shape.first_difference,
                 shape.parting};
  row.growth = row.largest_separation > kRoundingSize * own.resolution ? "steady" : "none";
  if (shape.jump) row.growth = shape.is_unclear ? "unclear" : "jump";
  row.jump_step = shape.jump;
  if (shape.jump) row.variable = most_different(histories, item, *shape.jump);
  return row;
}

void settle_unclear(std::vector<KernelItem>& rows) {
  std::set<std::optional<std::int64_t>> sure;
  for (const KernelItem& row : rows) {
    if (row.verdict == Cause::divergence) sure.insert(row.jump_step);
  }
  for (KernelItem& row : rows) {
    if (!sure.contains(row.jump_step)) continue;
    row.verdict = Cause::divergence;
    row.growth = "jump";
  }
}

void add_findings(const Histories& histories, std::span<const KernelItem> rows, std::vector<Finding>& findings) {
  for (const auto& [cause, jumps] : {std::pair(Cause::divergence, true),
                                     {Cause::unmeasured, true},
                                     {Cause::unmeasured, false},
                                     {Cause::chaotic, false}}) {
    std::vector<std::int64_t> items;
    std::vector<std::int64_t> steps;
    for (const KernelItem& row : rows) {
      if (row.verdict != cause || row.jump_step.has_value() != jumps) continue;
      items.push_back(row.item);
      steps.push_back(row.jump_step.value_or(row.parting_step.value_or(0)));
    }
    if (steps.empty()) continue;
    if (jumps) {
      findings.push_back(jump_finding(histories, rows[items[std::ranges::min_element(steps) - steps.begin()]], steps));
    } else if (cause == Cause::chaotic) {
      findings.push_back(chaos_finding(histories, steps));
    } else {
      findings.push_back(unmeasured_finding(Gap::inputs, histories.name(),
                                            "Both sides hold only NaN and Inf, so there is nothing to judge.",
                                            "Check the start of the simulation."));
    }
    findings.back().items = items;
  }
}

Finding consistent_finding(const std::vector<KernelItem>& rows, bool has_one_tensor) {
  const double largest = std::ranges::max(rows, {}, &KernelItem::largest_separation).largest_separation;
  Finding finding{Cause::consistent};
  for (std::size_t i = 0; i < rows.size() && has_one_tensor; ++i) finding.items.push_back(rows[i].item);
  finding.summary =
      largest == 0
          ? "The trajectories are equal."
          : fmt::format("The difference starts at rounding size, never jumps, and reaches {:.2g} of an item's size.",
                        largest);
  finding.evidence.push_back({"largest_separation", largest});
  finding.advice = "If the application still differs, look at what it does with the trajectory.";
  return finding;
}

}  // namespace whydiff::kernel
