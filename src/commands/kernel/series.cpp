#include "commands/kernel/series.h"

#include <algorithm>
#include <numeric>

#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// Differences of this order leave nothing of a curve with ten frames to a period.
constexpr std::size_t kHighestOrder = 8;

double rms(const Row& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / values.size());
}

double typical(const Row& values) {
  Row sizes = values;
  for (double& size : sizes) size = std::abs(size);
  return median(sizes);
}

/// Each order of differences flattens a curve further, and multiplies the variance of noise by a known factor.
double noise_in(Row values, double (*average)(const Row&)) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  double least = largest_finite(values);
  double gain = 1;
  // A few differences may be small by chance.
  for (std::size_t order = 1; order <= kHighestOrder && values.size() > 2 * order; ++order) {
    std::adjacent_difference(values.begin(), values.end(), values.begin());
    values.erase(values.begin());
    gain *= (4.0 * order - 2) / order;
    least = std::min(least, average(values) / std::sqrt(gain));
  }
  return least;
}

Row trial_from(const Row& values, std::size_t frame) {
  return {values.data() + frame, values.data() + std::min(frame + kTrialFrames, values.size())};
}

bool moves(Row values) {
  const std::size_t repeats = std::ranges::unique(values).size();
  return 2 * repeats < values.size();
}

bool keeps_clear_of_zero(const Row& values) {
  const auto [low, high] = std::ranges::minmax(values);
  return high > 0 ? low > kClearOfZero * high : high < kClearOfZero * low;
}

}  // namespace

double largest_finite(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

std::size_t Series::first_difference(double floor) const {
  const auto is_close = [&](double a, double b) { return distance(a, b) <= floor; };
  return std::ranges::mismatch(reference, target, is_close).in1 - reference.begin();
}

std::size_t Series::onset() const {
  return std::ranges::find_if(reference, [](double value) { return value != 0; }) - reference.begin();
}

bool Series::is_clear_of_zero() const {
  // Fewer frames of noise may be so by chance, unless they start from one value on both sides.
  const bool is_enough = reference.size() >= kTrialFrames || reference[0] == target[0];
  return is_enough && keeps_clear_of_zero(reference);
}

bool Series::agrees_from(std::size_t frame, double floor) const {
  if (frame >= reference.size()) return false;
  const Row trial = trial_from(reference, frame);
  // Noise may stay at one value for a while.
  const bool is_still = !moves(trial);
  const std::size_t needed = is_still ? kTrialFrames : kTrialFrames / 2;
  if (trial.size() < needed) return false;
  double size = 0;
  for (std::size_t t = frame; t < frame + needed; ++t) {
    size = std::fmax(size, std::abs(reference[t]));
    if (distance(reference[t], target[t]) > std::max(kParted * size, floor)) return false;
  }
  return size > (is_still ? kResidue : 0);
}

bool Series::begins_smoothly() const {
  const Row trial = trial_from(reference, onset());
  return moves(trial) && largest_finite(trial) > kSmoothness * noise_in(trial, rms);
}

bool Series::is_zero_beside_target() const {
  return largest_finite(reference) < kParted * largest_finite(target) && !is_clear_of_zero();
}

bool Series::appears_in_target() const {
  const Series swapped{target, reference};
  const Row after = {target.data() + swapped.onset(), target.data() + target.size()};
  return largest_finite(target) > kResidue &&
         (swapped.begins_smoothly() || (after.size() >= kTrialFrames && moves(after) && keeps_clear_of_zero(after)));
}

double Series::roughness() const {
  // A target in a narrower type is the rougher one, but a fault must not excuse itself.
  return std::max(noise_in(reference, rms), noise_in(target, typical));
}

bool Series::is_biased_from(std::size_t frame) const {
  if (frame == 0 || frame + kNearFrames > reference.size()) return false;
  Row difference = trial_from(target, frame - 1);
  for (std::size_t i = 0; i < difference.size(); ++i) difference[i] -= reference[frame - 1 + i];
  const double first = difference[1] - difference[0];
  for (std::size_t i = 1; i < kNearFrames; ++i) {
    if (!(2 * (difference[i + 1] - difference[i]) / first >= 1)) return false;
  }
  return std::abs(first) > kBiasOverScatter * noise_in(difference, rms);
}

}  // namespace whydiff::kernel
