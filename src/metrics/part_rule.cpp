#include "metrics/part_rule.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include "metrics/sums.h"

namespace whydiff::metrics {
namespace {

/// Past this, the whole tensor is wrong enough to speak for its parts.
constexpr double kPlainlyWrong = 0.25;
/// The relative noise that even f32 gathers in a deep model.
constexpr double kLeastNoise = 0x1p-17;
/// In a large tensor, noise reaches this many times its mean size.
constexpr double kNoisePeak = 16;
/// However noisy the tensor, an error of this share of its unit matters.
constexpr double kMostNegligible = 0.05;
/// A step in f16 leaves this much of the unit in a dead channel, even if the other values are right.
constexpr double kNarrowNoise = 0x1p-8;
/// The noise in healthy channels and tokens of trained models differs by less than this factor.
constexpr double kStandsOut = 8;
/// The error of fewer values than this is partly chance, and counts for less.
constexpr double kSteadyCount = 16;
/// Storing values errs by at most 0.58 roundoffs, as a root mean square. That error shrinks with the value, so it is no
/// noise.
constexpr double kStorageError = 0.6;
/// An offset hides errors by a factor without limit, while ordinary positive values have one of up to about this.
constexpr double kOffsetAllowance = 5;
/// A signal is lost if the target has this much more or less of it, at odds of e^-9 that noise would do so anywhere.
constexpr double kLostShare = 0.25;
constexpr double kLogOdds = 9;
/// Rounding tips a threshold at fewer places of a part than this.
constexpr double kMostTipped = 4;
/// A step is at least this share of the largest value.
constexpr double kLeastStep = 1.0 / 16;
/// Values of either sign seldom sum to this many times the root of their squares.
constexpr double kSignificant = 5;
constexpr double kDenseShare = 0.9;
constexpr double kClearOfZero = 2.5;
/// In pixels.
constexpr double kLeastCoordinate = 32;

double size_of(const Moments& cell) { return std::sqrt(cell.squares / cell.count); }
double error_of(const Moments& cell) { return std::sqrt(cell.squared_errors / cell.count); }
double steadiness_of(const Moments& cell) { return std::sqrt(std::min(cell.count / kSteadyCount, 1.0)); }

/// Of the values and the errors without their means.
Moments centred(Moments cell) {
  cell.squares = std::max(cell.squares - cell.values * cell.values / cell.count, 0.0);
  cell.squared_errors = std::max(cell.squared_errors - cell.errors * cell.errors / cell.count, 0.0);
  cell.products -= cell.values * cell.errors / cell.count;
  cell.values = cell.errors = 0;
  return cell;
}

double roundoff_of(const SideStatistics& side) {
  return format_of(side.fits_bf16 ? DType::bf16 : side.fits_f16 ? DType::f16 : side.dtype).unit_roundoff;
}

/// Noise is unrelated to the values. An error that follows them has removed, replaced or scaled them.
bool follows_values(const Moments& cell, double trials) {
  if (!(std::abs(cell.products) > kLostShare * cell.squares) || cell.squares == 0) return false;
  const double explained = cell.products / cell.squares * cell.products / cell.squared_errors;
  const double unexplained = std::max(1 - explained, kLeastNoise);
  return (cell.unequal - 2) / 2 * -std::log(unexplained) > kLogOdds + std::log(trials);
}

/// What is left of a cancellation lies around zero, and is no larger than noise. The two sides then have other noise.
bool holds_only_noise(const Moments& cell, const Peers& peers) {
  const double size = size_of(cell);
  if (2 * centred(cell).squares < cell.squares || size > kLeastStep * peers.size) return false;
  const double target_squares = cell.squares + 2 * cell.products + cell.squared_errors;
  return size <= kLeastNoise / kStandsOut * peers.size ||
         (size <= 2 * peers.noise && 4 * target_squares >= cell.squares);
}

/// Probabilities beside coordinates are another quantity, to which the noise of those does not apply. A channel that
/// is nearly dead has values of either sign, or is mostly zero, or is constant.
bool holds_scores(const Moments& cell, const Peers& peers) {
  const bool is_positive = cell.values > kSignificant * std::sqrt(cell.squares);
  return peers.size >= kLeastCoordinate && cell.peak <= 1 && is_positive && cell.unequal > kDenseShare * cell.count &&
         size_of(centred(cell)) > kLeastLevel * size_of(cell);
}

}  // namespace

PartRule::PartRule(const Metrics& whole, double large_error)
    : whole_(whole),
      peak_(std::max(-whole.reference.min, whole.reference.max)),
      unit_(std::min(peak_, 1.0)),
      negligible_(std::min(kNoisePeak * std::max(large_error, kLeastNoise), kMostNegligible) * unit_) {
  const auto is_rest = [&](double value) {
    return value == 0 || value == whole.reference.min || value == whole.reference.max;
  };
  has_steps_ = std::ranges::all_of(whole.worst, [&](const Difference& place) {
    return std::abs(place.got - place.expected) < kLeastStep * peak_ || is_rest(place.expected) || is_rest(place.got);
  });
}

bool PartRule::applies() const {
  return is_float(whole_.reference.dtype) && is_float(whole_.target.dtype) && whole_.finite_count > 1 &&
         whole_.unequal_count > 0 && whole_.non_finite_mismatches == 0 && whole_.relative_l2 <= kPlainlyWrong;
}

bool PartRule::may_mix_units() const { return peak_ >= kLeastCoordinate; }

/// Beside values in other units, no size is too small to matter. Noise and dead channels do not stay clear of zero.
bool PartRule::is_lost_variable(const Moments& cell) const {
  if (!may_mix_units() || cell.count < kSteadyCount || cell.max_error * cell.count < std::abs(cell.values))
    return false;
  const double mean = std::abs(cell.values) / cell.count;
  const double spread = size_of(centred(cell));
  const double smallest = whole_.target.fits_f16 ? format_of(DType::f16).smallest_normal : 0;
  return mean > kClearOfZero * spread && mean > smallest && spread > kLeastLevel * mean &&
         cell.max_error <= cell.peak && follows_values(cell, whole_.count);
}

Peers PartRule::peers_among(const std::vector<Moments>& cells) const {
  struct Cell {
    double error;
    double variation;
    const Moments* moments;
  };
  std::vector<Cell> counted;
  counted.reserve(cells.size());
  double weight = 0;
  for (const Moments& cell : cells) {
    if (cell.count == 0) continue;
    counted.push_back({cell.squared_errors / cell.count, centred(cell).squares / cell.count, &cell});
    weight += cell.squares;
  }
  if (counted.empty() || !std::isnormal(weight)) return {};
  Peers peers{.count = static_cast<double>(counted.size())};
  const auto middle = counted.begin() + std::ssize(counted) / 2;
  std::ranges::nth_element(counted, middle, {}, &Cell::variation);
  peers.variation = std::sqrt(middle->variation);
  // The median error, with each cell weighted by its squares: small cells may well all be wrong.
  auto first = counted.begin();
  auto last = counted.end();
  double below = 0;
  while (last - first > 1) {
    const auto half = first + (last - first) / 2;
    std::ranges::nth_element(first, half, last, {}, &Cell::error);
    double lower = below;
    for (auto cell = first; cell != half; ++cell) lower += cell->moments->squares;
    if (2 * lower >= weight) {
      last = half;
    } else {
      std::tie(below, first) = std::pair(lower, half);
    }
  }
  for (const Cell& cell : counted) peers.size += cell.moments->squares / weight * size_of(*cell.moments);
  const bool is_storage = error_of(*first->moments) <= kStorageError * roundoff_of(whole_.target) * peers.size;
  peers.noise = is_storage ? 0 : error_of(*first->moments);
  return peers;
}

std::optional<Part> PartRule::measured(const Moments& cell, double usual_variation) const {
  if (cell.max_error == 0 || (is_negligible(cell.max_error) && !is_lost_variable(cell))) return std::nullopt;
  // Most cells leave here, before any division: their error is small even beside their variation.
  const double least = kLeastLevel * kLeastLevel;
  if (cell.squared_errors * cell.count < least * (cell.squares * cell.count - cell.values * cell.values))
    return std::nullopt;
  Part part{.relative_l2 = std::sqrt(cell.squared_errors / cell.squares), .max_abs = cell.max_error, .peak = cell.peak};
  part.level = std::min(part.relative_l2, 1.0) * steadiness_of(cell);
  const Moments around_mean = centred(cell);
  // Less variation than this is the reference's own rounding.
  const double rounding = std::max(2 * roundoff_of(whole_.reference), kLeastNoise) * size_of(cell);
  if (size_of(around_mean) > rounding) {
    const double error = error_of(around_mean) / std::max(size_of(around_mean), usual_variation);
    const double level = std::min(error / kOffsetAllowance, 1.0) * steadiness_of(cell);
    if (level > part.level) std::tie(part.level, part.relative_l2, part.is_centred) = std::tuple(level, error, true);
  }
  return part.level > kLeastLevel ? std::optional(part) : std::nullopt;
}

/// Where a model compares or rounds, the least error moves a few values by a whole step.
bool PartRule::is_tipped(const Moments& cell) const {
  const double places = cell.squared_errors / (cell.max_error * cell.max_error);
  return has_steps_ && places < (cell.count < 2 * kMostTipped ? 1.5 : kMostTipped) &&
         cell.max_error >= kLeastStep * peak_ && cell.max_error <= whole_.reference.max - whole_.reference.min;
}

std::optional<Part> PartRule::judge(const Moments& cell, const Peers& peers) const {
  std::optional<Part> part = measured(cell, peers.variation);
  if (!part || is_tipped(cell) || (peers.are_runs && is_negligible(cell.max_error))) return std::nullopt;
  const bool shares_noise = peers.are_runs || !holds_scores(cell, peers);
  if (shares_noise && holds_only_noise(cell, peers)) return std::nullopt;
  // A smooth image hardly varies within a run, and a narrow type flattens whatever varies by less than its step.
  if (part->is_centred && (peers.are_runs || cell.max_error <= roundoff_of(whole_.target) * cell.peak))
    return std::nullopt;
  const double noise = shares_noise ? peers.noise : 0;
  const bool stands_out =
      error_of(cell) * steadiness_of(cell) > kStandsOut * noise && cell.max_error > kNarrowNoise * unit_;
  const bool is_lost = follows_values(cell, peers.count) || follows_values(centred(cell), peers.count);
  return stands_out || is_lost ? part : std::nullopt;
}

std::optional<Part> PartRule::judge_all(const Moments& all) const { return measured(all, 0); }

}  // namespace whydiff::metrics
