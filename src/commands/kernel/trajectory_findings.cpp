#include "commands/kernel/trajectory_findings.h"

#include <algorithm>
#include <set>

#include "commands/kernel/items.h"
#include "commands/kernel/thresholds.h"
#include "findings/verdict.h"

namespace whydiff::kernel {
namespace {

using namespace kernel_facts;

/// The variable's error in this frame, in roundings, if the next frames add the same.
std::optional<double> bias_at(const Histories& histories, std::size_t item, std::size_t element, std::size_t frame) {
  if (!histories.series_of(item)[element].is_biased_from(frame)) return std::nullopt;
  const Difference difference = histories.difference_at(item, element, frame);
  return distance(difference.expected, difference.got) / (histories.size_of_item(item) * histories[item].resolution);
}

/// `steps` has the jump of each of the items, and `first` is the one that jumps first.
Finding jump_finding(const Histories& histories, const KernelItem& first, const std::vector<std::int64_t>& steps) {
  const std::size_t element = first.variable.value_or(0);
  Jump jump{range_of_steps(steps), histories.place_of(first.item, element), histories.heading_of(first.item),
            has_coarse_frames(histories[first.item])};
  if (first.verdict == Cause::unmeasured) jump.bias = bias_at(histories, first.item, element, jump.steps.first);
  Finding finding{.cause = first.verdict,
                  .tensor = histories.name(),
                  .examples = {histories.difference_at(first.item, element, jump.steps.first)},
                  .facts = {KernelFact{jump}}};
  if (first.verdict == Cause::unmeasured) finding.gap = Gap::experiment;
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

/// A frame may skip many steps, so a difference's size says little of whether it is rounding. Its course does: rounding
/// scatters, and a wrong constant pushes one way. Only over many skipped steps can rounding do that too.
std::optional<std::size_t> start_of_bias(const Histories& histories, std::size_t item, const History& own,
                                         const Crowd& crowd) {
  const auto is_beyond_a_step = [&](double separation) { return separation > kStepRounding * own.resolution; };
  const std::size_t frame = std::ranges::find_if(own.separation, is_beyond_a_step) - own.separation.begin();
  // A difference that some item had before may have grown or spread to this.
  if (frame == 0 || frame == own.separation.size() || own.separation[frame] <= kOnsetGain * crowd.envelope[frame - 1])
    return std::nullopt;
  if (!bias_at(histories, item, most_different(histories, item, frame), frame)) return std::nullopt;
  return frame;
}

}  // namespace

KernelItem judge_item(const Histories& histories, std::size_t item, const Crowd& crowd) {
  const History own = histories[item];
  GrowthShape shape = shape_of_growth(own, crowd);
  if (!shape.jump) {
    shape.jump = start_of_bias(histories, item, own, crowd);
    shape.is_unclear = shape.jump.has_value();
  }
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
  row.growth =
      row.largest_separation > kRoundingSize * own.resolution ? SeparationGrowth::steady : SeparationGrowth::none;
  if (shape.jump) row.growth = shape.is_unclear ? SeparationGrowth::unclear : SeparationGrowth::jump;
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
    row.growth = SeparationGrowth::jump;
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
      findings.push_back(
          {.cause = cause, .tensor = histories.name(), .facts = {KernelFact{SteadyGrowth{range_of_steps(steps)}}}});
    } else {
      findings.push_back(unmeasured_finding(Gap::inputs, histories.name(), KernelFact{OnlyNonFinite{}}));
    }
    findings.back().items = items;
  }
}

Finding consistent_finding(const std::vector<KernelItem>& rows, bool has_one_tensor) {
  const double largest = std::ranges::max(rows, {}, &KernelItem::largest_separation).largest_separation;
  Finding finding{.cause = Cause::consistent, .facts = {KernelFact{CloseTrajectories{largest}}}};
  for (std::size_t i = 0; i < rows.size() && has_one_tensor; ++i) finding.items.push_back(rows[i].item);
  return finding;
}

}  // namespace whydiff::kernel
