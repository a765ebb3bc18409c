#include "kernel/growth.h"

#include <algorithm>
#include <cmath>

#include "kernel/frames.h"
#include "kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// The frames within which an angle that wraps on one side wraps on the other.
constexpr std::size_t kWrapFrames = 2;
/// A move across this share of the range in one frame may be a wrap.
constexpr double kWrapMove = 0.5;

/// The largest separation up to each frame, leaving out the moments when only one side has wrapped around.
Row envelope_of(const History& history) {
  const Row& separation = history.separation;
  Row envelope;
  double largest = history.resolution;
  for (std::size_t t = 0; t < separation.size(); ++t) {
    const std::size_t end = std::min(t + kWrapFrames + 1, separation.size());
    const auto moves = history.movement.begin();
    const bool may_wrap = *std::max_element(moves + (t - std::min(t, kWrapFrames)), moves + end) > kWrapMove &&
                          separation[t] > kUnrelated && std::isfinite(separation[t]);
    largest = std::max(largest, may_wrap ? *std::min_element(&separation[t], separation.data() + end) : separation[t]);
    envelope.push_back(largest);
  }
  return envelope;
}

/// Whether a bias sets in at `first`. A wrong constant adds its error at every step, so within a few frames the
/// separation passes `least`, with no one leap, and then its growth slows down, which exponential growth does not.
bool has_onset(const History& history, const Row& envelope, std::size_t first, double least) {
  std::size_t last = first;
  for (double travel = history.movement[first];
       first > 0 && travel < kOnsetTravel && last + 1 < std::min(first + kOnsetFrames, envelope.size());) {
    travel += history.movement[++last];
  }
  const std::size_t frames = last - first + 1;
  const double next_gain = envelope[std::min(last + frames, envelope.size() - 1)] / envelope[last];
  const double allowance = std::isfinite(next_gain) ? std::pow(std::max(1.0, next_gain / 2), 1.5) : 1;
  // Up to the square of time, the first frame already has its share.
  return envelope[last] > least * allowance && envelope[first] * frames * frames >= envelope[last] &&
         (first == 0 || envelope[first] > kOnsetGain * envelope[first - 1]);
}

}  // namespace

GrowthShape shape_of_growth(const History& history) {
  const Row& separation = history.separation;
  GrowthShape shape;
  const std::size_t first =
      std::ranges::find_if(separation, [](double value) { return value > 0; }) - separation.begin();
  if (first == separation.size()) return shape;
  shape.first_difference = first;
  shape.is_coarse = median(history.movement) > kCoarseMove;

  const Row envelope = envelope_of(history);
  // In a narrow type, rounding itself reaches the third digit.
  const double parted = std::max(kParted, std::min(kRoundingSize * history.resolution, kUnrelated));
  const std::size_t parting = std::ranges::lower_bound(envelope, parted) - envelope.begin();
  if (parting < envelope.size()) {
    shape.parting = parting;
    shape.is_exponential =
        envelope.back() >= kUnrelated || envelope[parting] > kExponentialGain * envelope[(first + parting) / 2];
  }
  const double rounding = (shape.is_coarse ? kCoarseRoundingSize : kRoundingSize) * history.resolution;
  const double gain = shape.is_coarse ? kCoarseJumpGain : kJumpGain;
  for (std::size_t t = first; t <= parting && t < envelope.size() && !shape.jump; ++t) {
    const double before = t == 0 ? 0 : envelope[t - 1];
    // Until the difference has reached the resolution, nothing is known of how fast it grows.
    const bool is_start = before <= history.resolution;
    const double least = is_start ? rounding : std::max(rounding, gain * before);
    if ((!is_start && envelope[t] > least) || has_onset(history, envelope, t, least)) shape.jump = t;
  }
  return shape;
}

}  // namespace whydiff::kernel
