#include "metrics/parts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "metrics/doubles.h"
#include "metrics/masks.h"
#include "metrics/part_rule.h"
#include "metrics/partitions.h"

namespace whydiff::metrics {
namespace {

/// Values around zero have a mean of less than this share of their deviation, and more neighbours differ in sign.
constexpr double kOffsetShare = 0.25;
constexpr std::int64_t kSignsSampled = 256;
/// In steps.
constexpr double kGridSlack = 0.01;

/// Those that could be the only one to miss some requirement: the worst, and lesser ones with larger errors.
void keep_decisive(std::vector<Part>& parts) {
  std::ranges::stable_sort(parts, std::greater(), &Part::level);
  double largest = 0;
  std::erase_if(parts, [&](const Part& part) {
    const bool is_covered = part.max_abs <= largest;
    largest = std::max(largest, part.max_abs);
    return is_covered;
  });
}

/// The smallest box around a range of positions.
void place_range(const Shape& shape, std::int64_t begin, std::int64_t end, Part& part) {
  part.begin = coordinates_of(begin, shape);
  part.end = coordinates_of(end - 1, shape);
  bool wraps = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (wraps) std::tie(part.begin[axis], part.end[axis]) = std::pair(0, shape[axis] - 1);
    wraps = wraps || part.begin[axis] != part.end[axis];
    ++part.end[axis];
  }
}

std::vector<Part> parts_in(const Partition& partition, const Shape& shape, const PartRule& rule,
                           bool are_runs = false) {
  const auto may_be_wrong = [&](const Moments& cell) { return rule.judge_all(cell).has_value(); };
  if (std::ranges::none_of(partition.cells, may_be_wrong)) return {};
  Peers peers = rule.peers_among(partition.cells);
  peers.are_runs = are_runs;
  std::vector<Part> parts;
  for (std::size_t next = 0; next < partition.cells.size();) {
    const std::size_t first = next++;
    std::optional<Part> part = rule.judge(partition.cells[first], peers);
    if (!part) continue;
    // Neighbours that are about as wrong are one part.
    for (; next < partition.cells.size(); ++next) {
      const std::optional<Part> neighbour = rule.judge(partition.cells[next], peers);
      if (!neighbour || neighbour->level > 2 * part->level || 2 * neighbour->level < part->level) break;
      const auto [max_abs, peak] = std::pair(part->max_abs, part->peak);
      if (neighbour->level > part->level) part = neighbour;
      part->max_abs = std::max(max_abs, neighbour->max_abs);
      part->peak = std::max(peak, neighbour->peak);
    }
    if (partition.starts.empty()) {
      std::tie(part->begin, part->end) = std::pair(Shape(shape.size()), shape);
      part->begin[partition.axis] = first * partition.thickness;
      part->end[partition.axis] = std::min<std::int64_t>(next * partition.thickness, shape[partition.axis]);
    } else {
      place_range(shape, partition.starts[first], partition.starts[next], *part);
    }
    parts.push_back(std::move(*part));
  }
  keep_decisive(parts);
  return parts;
}

Moments without(Moments all, const Moments& some) {
  all.count -= some.count;
  all.squares -= some.squares;
  all.squared_errors = std::max(all.squared_errors - some.squared_errors, 0.0);
  return all;
}

void add_example(const TensorReader& reference, const TensorReader& target, std::int64_t count, Part& part) {
  visit_doubles(reference, target, 0, count, [&](std::int64_t position, double expected, double got) {
    if (std::abs(got - expected) != part.max_abs) return true;
    const Shape at = coordinates_of(position, reference.shape());
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      if (at[axis] < part.begin[axis] || at[axis] >= part.end[axis]) return true;
    }
    part.worst = {{at, expected, got}};
    return false;
  });
}

/// Values on an offset keep their sign: all of them, or those of each row.
bool may_have_offsets(const TensorReader& reference, const Metrics& whole) {
  if (std::abs(whole.reference.mean) > kOffsetShare * whole.reference.deviation) return true;
  const std::int64_t count = std::min(whole.count, kSignsSampled);
  std::int64_t changes = 0;
  double last = 0;
  visit_doubles(reference, reference, 0, count, [&](std::int64_t /*position*/, double value, double /*same*/) {
    changes += std::exchange(last, value) * value < 0 ? 1 : 0;
    return true;
  });
  return changes < kOffsetShare * count;
}

/// Whether the values lie on a grid, and those that differ are a minority and one step apart.
bool is_one_step_off(const TensorReader& reference, const Metrics& whole) {
  const double step = whole.max_abs;
  const double usual_error = whole.mean_abs * whole.finite_count / whole.unequal_count;
  const auto is_on_grid = [&](std::int64_t /*position*/, double value, double /*same*/) {
    return !(std::abs(std::remainder(value - whole.reference.min, step)) > kGridSlack * step);
  };
  return usual_error > (1 - kGridSlack) * step && whole.reference.max - whole.reference.min >= step / kLargeShare &&
         2 * whole.unequal_count < whole.count && visit_doubles(reference, reference, 0, whole.count, is_on_grid);
}

class Search {
 public:
  Search(const TensorReader& reference, const TensorReader& target, const Metrics& whole, const PartRule& rule)
      : reference_(reference), target_(target), shape_(reference.shape()), whole_(whole), rule_(rule) {}

  std::vector<Part> find() {
    double peak = std::max(-whole_.reference.min, whole_.reference.max);
    double ceiling = HUGE_VAL;
    Partitions sums = cut(peak, ceiling);
    for (int masks = 0; masks < kMostKindsOfMask && is_masked(sums, peak); ++masks) {
      // A mask that the target lost is a part too.
      if (masks == 0) judge_cells(sums, ceiling);
      ceiling = kSmallShare * peak;
      peak = sums.small_values.peak;
      sums = cut(peak, ceiling);
    }
    const std::vector<Part> with_masks = std::exchange(parts_, {});
    const std::optional<Part> all = rule_.judge_all(sums.whole);
    if (all && (all->is_centred || ceiling < HUGE_VAL)) add({everywhere(*all)}, ceiling);
    judge_cells(sums, ceiling);
    parts_.insert(parts_.end(), with_masks.begin(), with_masks.end());
    return std::move(parts_);
  }

 private:
  Partitions cut(double peak, double ceiling) {
    runs_.clear();
    std::mutex mutex;
    return partition(reference_, target_, {kSmallShare * peak, kLargeShare * peak, ceiling},
                     [&](const Partition& runs) {
                       std::vector<Part> found = parts_in(runs, shape_, rule_, true);
                       const std::lock_guard lock(mutex);
                       if (!found.empty()) runs_[runs.starts[0]] = std::move(found);
                     });
  }

  /// Neither masks nor fillers of either sign say anything about the other values' noise.
  bool is_masked(const Partitions& sums, double peak) const {
    const bool is_huge = stands_for_infinity(peak) || (is_mask(-peak) && holds_masks(whole_.reference));
    return is_huge && sums.middling_count == 0 && sums.small_values.count > 0;
  }

  /// Large parts come first, as they say more about the fault.
  void judge_cells(const Partitions& sums, double ceiling) {
    std::vector<Part> found;
    for (const Partition& slices : sums.slices)
      std::ranges::move(parts_in(slices, shape_, rule_), std::back_inserter(found));
    keep_decisive(found);
    add(std::move(found), ceiling);
    add(parts_in(sums.rows, shape_, rule_), ceiling);
    found.clear();
    for (auto& [start, parts] : runs_) std::ranges::move(parts, std::back_inserter(found));
    keep_decisive(found);
    add(std::move(found), ceiling);
    if (sums.small_values.count <= sums.middling_count) return;
    Peers large = rule_.peers_among({without(sums.whole, sums.small_values)});
    large.variation = 0;
    if (const auto part = rule_.judge(sums.small_values, large))
      add({everywhere(*part)}, kSmallShare * sums.whole.peak);
  }

  Part everywhere(Part part) const {
    std::tie(part.begin, part.end) = std::pair(Shape(shape_.size()), shape_);
    return part;
  }

  void add(std::vector<Part> parts, double ceiling) {
    for (Part& part : parts) {
      part.ceiling = ceiling;
      parts_.push_back(std::move(part));
    }
  }

  const TensorReader& reference_;
  const TensorReader& target_;
  const Shape& shape_;
  const Metrics& whole_;
  const PartRule& rule_;
  /// By where their batch starts, so that the order of the threads does not show.
  std::map<std::int64_t, std::vector<Part>> runs_;
  std::vector<Part> parts_;
};

}  // namespace

std::vector<Part> find_parts(const TensorReader& reference, const TensorReader& target, const Metrics& whole,
                             const PairSums& sums) {
  const PartRule rule(whole, static_cast<double>(sums.weighted_errors / sums.reference_squares));
  if (!rule.applies()) return {};
  const auto telling = static_cast<double>(sums.max_telling_error);
  const bool may_hide_error = !rule.is_negligible(whole.max_abs) || (rule.may_mix_units() && telling > 0);
  if (rule.is_negligible(telling) && !(may_hide_error && may_have_offsets(reference, whole))) return {};
  if (is_one_step_off(reference, whole)) return {};
  std::vector<Part> parts = Search(reference, target, whole, rule).find();
  if (parts.empty()) return {};
  // A finer part goes first only if it is far worse.
  const double worst = std::ranges::max(parts, {}, &Part::level).level;
  const auto best = std::ranges::find_if(parts, [&](const Part& part) { return 2 * part.level >= worst; });
  std::rotate(parts.begin(), best, best + 1);
  add_example(reference, target, whole.count, parts[0]);
  return parts;
}

}  // namespace whydiff::metrics
