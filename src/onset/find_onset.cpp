#include "onset/find_onset.h"

#include <algorithm>

#include "metrics/masks.h"

namespace whydiff {
namespace {

/// Errors below this never tell a fault from the ordinary growth of rounding.
constexpr double kNegligible = 1e-4;
/// An error starts where it grows by this factor at once.
constexpr double kJumpRatio = 10;

/// Follows the error from row to row, up to an output.
class OnsetSearch {
 public:
  OnsetSearch(const MeasuredRows& measured, std::size_t output, double rounding)
      : measured_(measured),
        rows_(measured.rows),
        output_(output),
        floor_(std::max({rounding, measured.resolution, kNegligible})),
        is_skipped_(output + 1),
        is_aside_(output + 1) {
    for (std::size_t i = 0; i <= output; ++i) {
      is_skipped_[i] = !rows_[i].is_measured();
      is_aside_[i] = rows_[i].is_beside_the_data;
    }
  }

  /// With the softmax fused away, no tensor shows the recovery from a mask, which would take a later fault's blame.
  ErrorStart past_masks() {
    ErrorStart first = past_side_branches();
    ErrorStart start = first;
    std::vector<std::size_t> masks;
    while (start.row != output_ && fails(start.row) && rows_[start.row].differs_only_in_masks) {
      masks.push_back(start.row);
      is_skipped_[start.row] = true;
      start = past_side_branches();
    }
    if (masks.empty() || may_have_made_nan(metrics(first.row), metrics(start.row))) return first;
    start.masks = masks;
    return start;
  }

 private:
  bool fails(std::size_t i) const { return !is_skipped_[i] && rows_[i].fails(); }
  const Metrics& metrics(std::size_t i) const { return std::get<Metrics>(rows_[i].error); }

  /// Sound tensors on a side branch, such as a residual block's shortcut, look like a recovery. They are none if the
  /// same error is there again after them.
  ErrorStart past_side_branches() {
    while (true) {
      ErrorStart start = by_levels();
      std::size_t sound = start.row;
      while (sound > 0 && !fails(sound - 1)) --sound;
      const auto [begin, end] = std::pair(is_aside_.begin() + sound, is_aside_.begin() + start.row);
      if (sound == 0 || std::find(begin, end, false) == end || !measured_.share_an_error(sound - 1, start.row))
        return start;
      std::fill(begin, end, true);
    }
  }

  ErrorStart by_levels() const {
    const std::size_t none = output_ + 1;
    ErrorStart start{none};
    // The largest errors before the start, and since.
    double former = floor_;
    double since = 0;
    for (std::size_t i = 0; i <= output_; ++i) {
      if (is_skipped_[i]) continue;
      const double level = rows_[i].level;
      const bool has_recovered = !fails(i) && !is_aside_[i] && level <= kRecoveredRatio * former;
      if (start.row != none && has_recovered) {
        if (fails(start.row)) start.dips.push_back(start.row);
        start.row = none;
      }
      // An error that is still within the requirement is the start if it came at once and never left.
      const bool starts = start.row == none ? fails(i) || (i > 0 && level > kJumpRatio * former)
                                            : fails(i) && !fails(start.row) && level > kJumpRatio * since;
      if (starts) start.row = i;
      since = starts ? level : std::max(since, level);
      if (start.row == none) former = std::max(former, level);
    }
    start.row = std::min(start.row, output_);
    return start;
  }

  const MeasuredRows& measured_;
  const std::vector<MeasuredRow>& rows_;
  std::size_t output_;
  double floor_;
  std::vector<bool> is_skipped_;
  /// Rows whose soundness shows no recovery.
  std::vector<bool> is_aside_;
};

}  // namespace

ErrorStart find_onset(const MeasuredRows& measured, std::size_t output, double rounding) {
  return OnsetSearch(measured, output, rounding).past_masks();
}

}  // namespace whydiff
