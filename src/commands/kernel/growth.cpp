#include "commands/kernel/growth.h"

#include <algorithm>
#include <cmath>

#include "commands/kernel/thresholds.h"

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
    // After a wrap the sides are about as close as before, which unrelated runs are not.
    const double soon = *std::min_element(&separation[t], separation.data() + end);
    largest = std::max(largest, may_wrap && soon <= kCoarseJumpGain * largest ? soon : separation[t]);
    envelope.push_back(largest);
  }
  return envelope;
}

/// Where a bias that sets in at `first` shows. A wrong constant adds its error at every step, so within a few frames
/// the separation passes `least`, with no one leap, and then its growth slows down, which exponential growth does not.
std::optional<std::size_t> onset_end(const History& history, const Row& envelope, std::size_t first, double least) {
  std::size_t last = first;
  for (double travel = history.movement[first];
       first > 0 && travel < kOnsetTravel && last + 1 < std::min(first + kOnsetFrames, envelope.size());) {
    travel += history.movement[++last];
  }
  const std::size_t frames = last - first + 1;
  const double next_gain = envelope[std::min(last + frames, envelope.size() - 1)] / envelope[last];
  const double allowance = std::isfinite(next_gain) ? std::pow(std::max(1.0, next_gain / 2), 1.5) : 1;
  // Up to the square of time, the first frame already has its share.
  const bool sets_in = envelope[last] > least * allowance && envelope[first] * frames * frames >= envelope[last] &&
                       (first == 0 || envelope[first] > kOnsetGain * envelope[first - 1]);
  if (!sets_in) return std::nullopt;
  return envelope[first] > least * allowance ? first : last;
}

std::optional<std::size_t> first_difference_of(const History& history) {
  const auto found = std::ranges::find_if(history.separation, [](double value) { return value > 0; });
  if (found == history.separation.end()) return std::nullopt;
  return found - history.separation.begin();
}

/// Frames `first` to `last`, in which an item's separation rises to `excess` times what counts as a jump.
struct Leap {
  std::size_t first = 0;
  std::size_t last = 0;
  double excess = 0;

  /// The frames before and after it, from 1 up to `end`.
  std::vector<std::size_t> surroundings(std::size_t end) const {
    std::vector<std::size_t> frames;
    for (std::size_t t = std::max(first, kNearFrames + 1) - kNearFrames; t < std::min(last + kNearFrames + 1, end);
         ++t) {
      if (t < first || t > last) frames.push_back(t);
    }
    return frames;
  }
};

/// How much one frame amplifies a difference, from where the reference returns close to its state before `frame`.
/// Infinite if frames that are alike are followed by ones that are not.
double gain_of_recurrences(const History& history, std::size_t frame) {
  const std::size_t starts = history.separation.size() - 1;
  const std::size_t own = std::max<std::size_t>(frame, 1) - 1;
  const std::size_t first = std::min(own, starts - std::min(starts, kRecurrences));
  Row gains;
  std::size_t unrelated = 0;
  for (std::size_t probe = first; probe < std::min(first + kRecurrences, starts); ++probe) {
    std::pair<double, std::size_t> nearest{HUGE_VAL, probe};
    for (std::size_t t = 0; t < starts; ++t) {
      // Floats fall into cycles, and an exact return shows nothing.
      if (const double gap = history.gap(probe, t); gap > 0) nearest = std::min(nearest, {gap, t});
    }
    const double after = history.gap(probe + 1, nearest.second + 1);
    if (after >= kUnrelated && probe == own) return HUGE_VAL;
    unrelated += after >= kUnrelated ? 1 : 0;
    gains.push_back(std::max(after, history.resolution) / std::max(nearest.first, history.resolution));
  }
  return unrelated > kUnrelatedRecurrences * gains.size() ? HUGE_VAL : std::max(1.0, median(gains));
}

/// Whether the reference moves too little around the leap for chaos to act between two frames.
bool is_resolved(const Leap& leap, const History& history) {
  const auto is_small = [&](std::size_t t) { return history.movement[t] < kUnrelated; };
  return is_small(leap.first) && std::ranges::all_of(leap.surroundings(history.movement.size()), is_small);
}

/// The most that the problem itself multiplies a difference by in a frame near the leap. Infinite if nothing shows it.
double gain_near(const Leap& leap, const History& history, const Row& envelope, const Crowd& crowd) {
  Row gains{1};
  std::size_t after = 0;
  for (const std::size_t t : leap.surroundings(envelope.size())) {
    if (envelope[t - 1] >= kUnrelated || std::isinf(envelope[t])) continue;
    gains.push_back(envelope[t] / envelope[t - 1]);
    // Growth that ends in unrelated runs was cut short.
    if (t > leap.last && std::max(envelope[t], history.separation[t]) < kUnrelated) ++after;
  }
  std::ranges::sort(gains, std::greater());
  // A defect may take two frames to show in full, so where there are enough, the steepest is left out.
  if (after == kNearFrames) return gains[1];
  if (after > 0 && envelope[leap.last + 1] < kChanceCloseness) return gains[0];
  const bool has_past =
      leap.first > crowd.first_difference.value_or(0) + kNearFrames && crowd.envelope[leap.first - 1] < kUnrelated;
  if (has_past) return gains[0];
  // Among many items, a few look predictable by chance.
  for (std::size_t t = leap.first; t < std::min(leap.last + 2, envelope.size()); ++t) {
    if (crowd.unpredictable[t] > kUnpredictableItems * crowd.torn[t]) return HUGE_VAL;
  }
  return is_resolved(leap, history) ? gains[0] : std::max(gains[0], gain_of_recurrences(history, leap.first));
}

enum class Reading : std::uint8_t { steady, unclear, jump };

Reading reading_of(const Leap& leap, const History& history, const Row& envelope, const Crowd& crowd) {
  if (std::isinf(envelope[leap.last])) return Reading::jump;
  const double elsewhere = leap.first == 0 ? 0 : crowd.envelope[leap.first - 1];
  double gain = gain_near(leap, history, elsewhere < kUnrelated ? crowd.envelope : envelope, crowd);
  double frames = 1;
  // A difference that other items already had may have spread, as fast as it spreads to the rest.
  if (const double length = leap.last - leap.first + 1; leap.first != crowd.first_difference && std::isfinite(gain) &&
                                                        2 * elsewhere * std::pow(gain, length) >= envelope[leap.last]) {
    frames = length;
    for (const std::size_t t : leap.surroundings(envelope.size())) gain = std::max(gain, crowd.steepest[t]);
    if (gain <= kCoarseJumpGain && leap.excess <= std::pow(std::min(gain, kJumpGain), frames)) return Reading::steady;
  }
  return leap.excess > std::pow(std::max(1.0, gain / 2), frames + kGainSpread) ? Reading::jump : Reading::unclear;
}

}  // namespace

void Crowd::add(const History& history) {
  const Row own = envelope_of(history);
  if (own.size() > envelope.size()) {
    envelope.resize(own.size(), envelope.empty() ? 0 : envelope.back());
    steepest.resize(own.size(), 1);
    torn.resize(own.size());
    unpredictable.resize(own.size());
  }
  for (std::size_t t = 0; t < envelope.size(); ++t) {
    envelope[t] = std::max(envelope[t], own[std::min(t, own.size() - 1)]);
    if (t > 0 && t < own.size() && std::isfinite(own[t])) steepest[t] = std::max(steepest[t], own[t] / own[t - 1]);
  }
  const std::size_t end = std::ranges::lower_bound(own, kUnrelated) - own.begin();
  if (end < own.size() && (end == 0 || own[end - 1] < kParted)) {
    ++torn[end];
    if (!is_resolved({end, end}, history) && std::isinf(gain_of_recurrences(history, end))) ++unpredictable[end];
  }
  if (const auto first = first_difference_of(history))
    first_difference = std::min(*first, first_difference.value_or(*first));
}

bool has_coarse_frames(const History& history) { return median(history.movement) > kCoarseMove; }

GrowthShape shape_of_growth(const History& history, const Crowd& crowd) {
  GrowthShape shape{first_difference_of(history)};
  if (!shape.first_difference) return shape;
  const std::size_t first = *shape.first_difference;
  const Row envelope = envelope_of(history);
  // In a narrow type, rounding itself reaches the third digit.
  const double parted = std::max(kParted, std::min(kRoundingSize * history.resolution, kUnrelated));
  const std::size_t parting = std::ranges::lower_bound(envelope, parted) - envelope.begin();
  if (parting < envelope.size()) {
    shape.parting = parting;
    shape.is_accelerating = envelope[parting] > kExponentialGain * envelope[(first + parting) / 2];
    shape.is_exponential = envelope.back() >= kUnrelated || shape.is_accelerating;
  }
  const bool is_coarse = has_coarse_frames(history);
  const double rounding = (is_coarse ? kCoarseRoundingSize : kRoundingSize) * history.resolution;
  const double gain = is_coarse ? kCoarseJumpGain : kJumpGain;
  for (std::size_t t = first; t <= parting && t < envelope.size(); ++t) {
    const double before = t == 0 ? 0 : envelope[t - 1];
    // Until the difference has reached the resolution, nothing is known of how fast it grows.
    const bool is_start = before <= history.resolution;
    const double least = is_start ? rounding : std::max(rounding, gain * before);
    const std::optional<std::size_t> last =
        !is_start && envelope[t] > least ? t : onset_end(history, envelope, t, least);
    if (!last) continue;
    const Reading reading = reading_of({t, *last, envelope[*last] / least}, history, envelope, crowd);
    if (reading == Reading::steady || (reading == Reading::unclear && shape.jump)) continue;
    shape.jump = t;
    shape.is_unclear = reading == Reading::unclear;
    if (reading == Reading::jump) break;
  }
  return shape;
}

}  // namespace whydiff::kernel
