#include "commands/kernel/variables.h"

#include <algorithm>

#include "commands/kernel/peers.h"
#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {

Variables::Variables(std::vector<Histories>& tensors) {
  for (const Histories& tensor : tensors) {
    onsets_.resize(std::max(onsets_.size(), tensor.frames()));
    for (std::size_t item = 0; item < tensor.size(); ++item) {
      for (const Series& series : tensor.series_of(item)) {
        const double size = largest_finite(series.reference);
        const std::size_t first = series.first_difference(0);
        if (first < tensor.frames()) onsets_[first] = std::max(onsets_[first], size);
      }
      // Counts and indices are exact, so they leave no noise.
      if (tensor.has_floats()) largest_ = std::max(largest_, tensor.size_of_item(item));
    }
  }
  for (std::size_t first_row = 0; Histories & tensor : tensors) {
    if (tensor.has_floats()) sort_out(tensor, first_row);
    first_row += tensor.size();
  }
}

bool Variables::may_inherit(double size, std::size_t first, std::size_t end) const {
  return std::any_of(onsets_.data() + first, onsets_.data() + std::min(end, onsets_.size()),
                     [&](double larger) { return larger > kOtherScale * size; });
}

bool Variables::is_proven(const Series& series, double size, double floor) const {
  // Until the sides round differently, even their noise is equal.
  const std::size_t first = series.first_difference(floor);
  const bool follows_larger = may_inherit(size, first - std::min(first, kNearFrames), first + kNearFrames);
  return series.is_clear_of_zero() || series.agrees_from(follows_larger ? first : series.onset(), floor);
}

bool Variables::is_residue(const Series& series) const {
  const double most = kResidue * largest_;
  return largest_finite(series.reference) <= most && series.first_difference(2 * most) == series.reference.size();
}

void Variables::add_small(Small small, const Series& series, bool proven) {
  const Histories& tensor = *small.tensor;
  const bool inherits = may_inherit(small.size, 0, tensor.frames());
  double rounding = series.roughness();
  // A quantity that is rougher than this is so by itself, and that says nothing about its rounding.
  if (proven && rounding > kCoarsestResolution * small.size) rounding = inherits ? kCoarsestResolution * small.size : 0;
  small.resolution =
      std::max({rounding, tensor.roundoff() * small.size, tensor.atol(), kPrintedResolution * tensor.printing_error()});
  small.may_be_residue = !proven && inherits;
  small_.push_back(small);
}

void Variables::sort_out(Histories& tensor, std::size_t first_row) {
  Row sizes;
  for (std::size_t item = 0; item < tensor.size(); ++item) {
    for (const Series& series : tensor.series_of(item)) sizes.push_back(largest_finite(series.reference));
  }
  // A point near zero in a field takes its errors from the points around it.
  const Row peers = medians_of_peers(sizes, tensor.width());
  const double floor = tensor.printing_error();
  for (std::size_t item = 0, at = 0; item < tensor.size(); ++item) {
    const std::vector<Series> variables = tensor.series_of(item);
    for (std::size_t element = 0; element < variables.size(); ++element, ++at) {
      const Series& series = variables[element];
      double size = std::max({sizes[at], peers[at], tensor.least_size()});
      const bool is_small = kOtherScale * size < tensor.size_of_item(item);
      if (series.first_difference(0) == tensor.frames() || (!is_small && sizes[at] > kResidue * largest_)) continue;
      const bool is_zero = sizes[at] <= floor || series.is_zero_beside_target();
      const bool proven = !is_zero && is_proven(series, size, floor);
      const bool appears = is_zero && series.appears_in_target();
      if (appears) size = std::max(size, largest_finite(series.target));
      if (proven || appears || (!is_zero && series.begins_smoothly())) {
        if (is_small) add_small({&tensor, item, element, first_row + item, size}, series, proven);
      } else if (is_residue(series)) {
        tensor.ignore(item, element);
        ++noise_count_;
      }
    }
  }
}

void Variables::judge_small_ones(Crowd crowd, std::vector<KernelItem>& rows) const {
  for (const Small& small : small_) crowd.add(small.history());
  const std::vector<KernelItem> whole = rows;
  for (const Small& small : small_) {
    KernelItem row = whole[small.row];
    revise(small, crowd, row);
    const auto rank = [](const KernelItem& item) {
      const int gravity = item.verdict == Cause::divergence ? 3 : item.jump_step ? 2 : item.verdict == Cause::chaotic;
      return std::tuple(gravity, -item.jump_step.value_or(0), item.largest_separation);
    };
    if (rank(row) > rank(rows[small.row])) rows[small.row] = row;
  }
}

void Variables::revise(const Small& small, const Crowd& crowd, KernelItem& row) {
  const History own = small.history();
  const GrowthShape shape = shape_of_growth(own, crowd);
  const double largest = std::ranges::max(own.separation);
  // From the start, it may carry the steady rounding error of a larger term.
  const bool jumps = shape.jump && (*shape.jump > kNearFrames || largest >= kParted);
  const bool drifts_away = !row.parting_step && largest >= kUnrelated && shape.parting && !shape.is_accelerating;
  if (jumps || drifts_away) {
    const auto step = static_cast<std::int64_t>((jumps ? shape.jump : shape.parting).value_or(0));
    // Once the item has parted, any branch may pass that on.
    const bool is_sure =
        jumps && !shape.is_unclear && !small.may_be_residue && step < row.parting_step.value_or(step + 1);
    row.verdict = is_sure ? Cause::divergence : Cause::unmeasured;
    row.growth = is_sure ? SeparationGrowth::jump : SeparationGrowth::unclear;
    row.jump_step = step;
    row.variable = small.element;
  } else if (row.verdict == Cause::consistent && shape.is_accelerating && largest >= kUnrelated) {
    row.verdict = Cause::chaotic;
    row.growth = SeparationGrowth::steady;
  }
  if (!row.parting_step) row.parting_step = shape.parting;
  row.largest_separation = std::max(row.largest_separation, largest);
  row.final_separation = std::max(row.final_separation, own.separation.back());
}

}  // namespace whydiff::kernel
