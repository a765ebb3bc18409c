#include "kernel/trajectory_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "kernel/items.h"
#include "kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// `steps` has the jump of each of the finding's items.
void describe_jump(const Histories& histories, const std::vector<std::int64_t>& steps, Finding& finding) {
  const auto earliest = std::ranges::min_element(steps);
  const std::int64_t item = finding.items[earliest - steps.begin()];
  const History own = histories[item];
  const double before = *earliest == 0 ? 0 : own.separation[*earliest - 1];
  finding.details.push_back(
      fmt::format("In item {} it goes from {:.1e} to {:.1e} of the item's size at step {}; one rounding is {:.0e}.",
                  item, before, own.separation[*earliest], with_commas(*earliest), own.resolution));
  finding.evidence.push_back({"step", *earliest});
  if (*earliest == 0) finding.details.emplace_back("That is the first frame: check that both runs had the same start.");
  if (finding.cause == Cause::unmeasured) {
    finding.summary = fmt::format(
        "The difference rises sharply at {}, but these frames cannot tell a defect from chaos between two of them.",
        steps_text(steps));
    finding.advice =
        "Save every step until the runs have parted. If these are every step, suspect a defect or a branch there.";
    return;
  }
  finding.summary = fmt::format("The difference jumps at {}, by more than rounding and its growth until then explain.",
                                steps_text(steps));
  if (has_coarse_frames(own)) {
    finding.details.emplace_back("The frames are far apart. If they skip steps, save every step to be sure.");
  }
  finding.advice =
      "Run that step on both sides from one saved state. If the values went through text, give their precision with "
      "--atol.";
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
    Finding finding{cause};
    finding.tensor = histories.name();
    std::vector<std::int64_t> steps;
    for (const KernelItem& row : rows) {
      if (row.verdict != cause || row.jump_step.has_value() != jumps) continue;
      finding.items.push_back(row.item);
      steps.push_back(row.jump_step.value_or(row.parting_step.value_or(0)));
    }
    if (steps.empty()) continue;
    if (jumps) {
      describe_jump(histories, steps, finding);
    } else if (cause == Cause::unmeasured) {
      finding.summary = "Both sides hold only NaN and Inf, so there is nothing to judge.";
      finding.advice = "Check the start of the simulation.";
    } else {
      finding.summary = fmt::format(
          "The difference starts at rounding size and grows steadily, as chaos makes it: the runs part at {}.",
          steps_text(steps));
      finding.evidence.push_back({"parting_step", std::ranges::min(steps)});
      finding.advice = "Compare statistics or short stretches, not final states.";
    }
    findings.push_back(finding);
  }
}

Finding uncompared_finding(const Names& obstacles) {
  Finding finding{Cause::unmeasured};
  finding.summary = "Some tensors could not be compared as trajectories.";
  finding.details = obstacles;
  finding.advice = "Name the trajectories with --output-nodes.";
  return finding;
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
