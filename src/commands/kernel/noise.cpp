#include "commands/kernel/noise.h"

#include <algorithm>
#include <set>

#include "commands/kernel/peers.h"
#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// Two orders of one sum of N terms differ by up to about 0.8 sqrt(N) roundings, and work-groups make N much smaller.
/// The limit covers the rest.
constexpr double kReordering = 0.25;

/// For each element, the RMS of the finite values among `count` rows.
template <typename RowOf>
Row rms_of(std::size_t count, std::size_t size, const RowOf& row_of) {
  Row sums(size);
  Row counts(size);
  for (std::size_t i = 0; i < count; ++i) {
    const Row row = row_of(i);
    for (std::size_t e = 0; e < size; ++e) {
      if (!std::isfinite(row[e])) continue;
      sums[e] += row[e] * row[e];
      ++counts[e];
    }
  }
  for (std::size_t e = 0; e < size; ++e) sums[e] = std::sqrt(sums[e] / std::max(counts[e], 1.0));
  return sums;
}

Row difference(Row a, const Row& b) {
  for (std::size_t e = 0; e < a.size(); ++e) a[e] -= b[e];
  return a;
}

void raise_to(Row& noise, const Row& other, double factor = 1) {
  for (std::size_t e = 0; e < noise.size(); ++e) noise[e] = std::max(noise[e], factor * other[e]);
}

Row spread_of(const Frames& frames, std::size_t size) {
  if (frames.size() < 3) return Row(size);
  return rms_of(frames.size() - 2, size,
                [&](std::size_t i) { return difference(frames.row(i + 1), frames.row(i + 2)); });
}

Row inevitable_noise(const Build& reference, const Row& size, const Row& spread) {
  const Layout& layout = reference.layout();
  const FloatFormat& format = reference.format();
  Row noise(layout.size);
  for (const Layout::Result& result : layout.results) {
    if (!is_float(result.dtype)) continue;
    // The RMS error of one rounding is an ulp over the root of 12.
    const double rounding = 2 / std::sqrt(12.0) * format_of(result.dtype).unit_roundoff;
    const double least = std::max(kFlushMargin * format.smallest_normal, format_of(result.dtype).smallest_subnormal);
    for (std::size_t e = result.first; e < result.first + result.count; ++e)
      noise[e] = std::max(rounding * std::exp2(std::logb(size[e])), least);
  }
  // The jitter is a large rounding of the inputs, so its effect need only be scaled down. Two copies differ by
  // kJitter / sqrt(6), and a rounding is u / sqrt(3).
  raise_to(noise, spread, std::sqrt(2.0) * format.unit_roundoff / kJitter);
  return noise;
}

Row gross_errors(const Layout& layout, const Noise& noise) {
  Row gross(layout.size, HUGE_VAL);
  for (const Layout::Result& result : layout.results) {
    std::vector<std::size_t> nonzero;
    Row sizes;
    Row noises;
    for (std::size_t e = result.first; e < result.first + result.count; ++e) {
      if (noise.size[e] == 0) continue;
      nonzero.push_back(e);
      sizes.push_back(noise.size[e]);
      noises.push_back(noise.total[e]);
    }
    const double least = std::max(kBlindDefect * median(sizes), kGrossNoise * median(noises));
    for (const std::size_t e : nonzero) gross[e] = std::max(kBlindDefect * noise.size[e], least);
  }
  return gross;
}

/// Whether an element of a result has another value in nearly every one of its frames.
bool moves_freely(const Tensor& frames, std::size_t element) {
  std::set<double> values;
  const std::int64_t count = frames.shape()[0];
  for (std::int64_t i = 0; i < count; ++i) {
    if (const double value = frames.at(i * frames.shape()[1] + element); std::isfinite(value)) values.insert(value);
  }
  return 4 * std::ssize(values) > 3 * count;
}

/// Without a truth, the noise is what keeps the reference from being a smooth function of its inputs.
void add_estimated_noise(const Panel& panel, std::span<const Sample> copies, Perturber& perturber, Noise& noise) {
  const Layout& layout = panel.reference->layout();
  if (perturber.can_nudge()) {
    const Row bends = rms_of(copies.size(), layout.size, [&](std::size_t i) {
      return bend_at(*panel.reference, copies[i], noise.reference.row(i), kRoughnessNudge, perturber);
    });
    raise_to(noise.total, bends, 1 / std::sqrt(6.0));
  }
  for (std::size_t result_index = 0; result_index < layout.results.size(); ++result_index) {
    const Layout::Result& result = layout.results[result_index];
    if (!is_float(result.dtype)) continue;
    // A small result may be what is left of larger terms, whose rounding no nudge redraws.
    const auto inevitable = std::span(noise.inevitable).subspan(result.first, result.count);
    const double typical = median({inevitable.begin(), inevitable.end()});
    const Row peers = medians_of_peers(inevitable, result.width);
    const double reordered = kReordering * std::sqrt(static_cast<double>(panel.atomic_terms) / result.count);
    for (std::size_t e = result.first; e < result.first + result.count; ++e) {
      // That rounding would make it move in stairs. One that follows the jitter freely is a quantity of its own.
      const double of_peers = peers[e - result.first];
      const double inherited =
          kOtherScale * of_peers < typical && moves_freely(noise.reference.results[result_index], e - result.first)
              ? of_peers
              : typical;
      noise.total[e] = std::max({noise.total[e], inherited, reordered * noise.inevitable[e]});
    }
  }
}

void pool_lone_sample(const Layout& layout, Row& noise) {
  for (const Layout::Result& result : layout.results) {
    if (!is_float(result.dtype)) continue;
    const auto values = std::span(noise).subspan(result.first, result.count);
    const double pooled = rms_of(values.size(), 1, [&](std::size_t e) { return Row{values[e]}; })[0];
    // A whole row or column that is far smaller is another quantity, with noise of its own.
    const Row peers = medians_of_peers(values, result.width);
    const bool has_peers = result.width > 1 && result.width < result.count;
    for (std::size_t e = 0; e < values.size(); ++e) {
      const double shared = has_peers ? std::min(pooled, kOtherScale * peers[e]) : pooled;
      values[e] = kLoneSampleMargin * std::max(values[e], shared);
    }
  }
}

}  // namespace

double Panel::limit() const {
  return reference->precision() == DType::f64 ? kLimitInDouble : truth != nullptr ? kLimit : kLimitWithoutTruth;
}

Noise measure_noise(const Panel& panel, std::span<const Sample> copies, Perturber& perturber) {
  const Layout& layout = panel.reference->layout();
  Noise noise{panel.reference->step(copies)};
  if (panel.truth != nullptr) noise.others.push_back(panel.truth->step(copies));
  for (Build* rival : panel.rivals) noise.others.push_back(rival->step(copies));

  noise.size = rms_of(copies.size(), layout.size, [&](std::size_t i) { return noise.reference.row(i); });
  noise.spread = spread_of(noise.reference, layout.size);
  noise.total = noise.inevitable = inevitable_noise(*panel.reference, noise.size, noise.spread);
  const Frames& baseline = panel.truth != nullptr ? noise.others[0] : noise.reference;
  const auto add_errors_of = [&](const Frames& frames) {
    if (&frames == &baseline) return;
    raise_to(noise.total, rms_of(copies.size(), layout.size,
                                 [&](std::size_t i) { return difference(frames.row(i), baseline.row(i)); }));
  };
  add_errors_of(noise.reference);
  for (const Frames& frames : noise.others) add_errors_of(frames);
  if (panel.truth == nullptr) add_estimated_noise(panel, copies, perturber, noise);
  if (copies.size() == 1) pool_lone_sample(layout, noise.total);
  if (panel.terms != nullptr) {
    for (std::size_t e = 0; e < layout.size; ++e) {
      const double roundings = panel.terms->worst_case(e, noise.size[e], norm_of_terms(noise.spread[e]));
      noise.order.push_back(roundings * panel.reference->format().unit_roundoff);
    }
    raise_to(noise.total, noise.order, 1 / panel.limit());
  }
  noise.gross = gross_errors(layout, noise);
  return noise;
}

Row bend_at(Build& reference, const Sample& sample, const Row& middle, int ulps, Perturber& perturber) {
  const Frames pair = reference.step(perturber.nudged(sample, ulps));
  Row bend = pair.row(0);
  const Row other = pair.row(1);
  for (std::size_t e = 0; e < bend.size(); ++e) {
    const double curve = std::abs((bend[e] - middle[e]) + (other[e] - middle[e]));
    bend[e] = std::isfinite(curve) ? curve : std::max(distance(bend[e], middle[e]), distance(other[e], middle[e]));
  }
  return bend;
}

bool has_plausible_truth(const Panel& panel, std::span<const Sample> copies, Perturber& perturber) {
  Panel without = panel;
  without.truth = nullptr;
  const Noise estimated = measure_noise(without, copies, perturber);
  const Frames truth = panel.truth->step(copies);
  const Row errors = rms_of(copies.size(), estimated.total.size(),
                            [&](std::size_t i) { return difference(estimated.reference.row(i), truth.row(i)); });
  return std::ranges::all_of(panel.reference->layout().results, [&](const Layout::Result& result) {
    std::size_t far = 0;
    for (std::size_t e = result.first; e < result.first + result.count; ++e) {
      far += errors[e] > kImplausibleTruth * estimated.total[e] ? 1 : 0;
    }
    return 4 * far <= result.count;
  });
}

}  // namespace whydiff::kernel
