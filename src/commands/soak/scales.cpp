#include "commands/soak/scales.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "commands/soak/thresholds.h"
#include "metrics/masks.h"

// A part has a scale of its own if its values are smaller than the rest by more than chance. The parts are the bands of
// magnitude that a gap sets apart, the lines along each axis, and each place across all inputs. Zeros show no scale.

namespace whydiff {
namespace {

using namespace soak_thresholds;

/// By chance, `count` values are all this many times smaller than their like once in 2^kChanceBits.
double telling_ratio(std::int64_t count) { return std::exp2(kChanceBits / static_cast<double>(count)); }

/// NaN and Inf become 0: they are near only themselves.
std::vector<float> finite_values(const Tensor& tensor) {
  const Tensor narrow = converted(tensor, DType::f32);
  std::vector<float> values(narrow.values<float>().begin(), narrow.values<float>().end());
  std::ranges::replace_if(
      values, [](float value) { return !std::isfinite(value); }, 0);
  return values;
}

struct Band {
  std::int64_t count = 0;
  double squares = 0;
  double peak = 0;
  int first_octave = 0;
  /// Whether even its smallest values are as large as a mask, and so were not summed with the bands below.
  bool is_huge = false;
  double scale = 0;
};

/// From the smallest up. There is at least one.
std::vector<Band> bands_of(const std::vector<float>& values) {
  std::array<Band, kOctaves> octaves{};
  for (const double value : values) {
    Band& octave = octaves.at(octave_of(static_cast<float>(value)));
    octave = {octave.count + (value != 0), octave.squares + value * value, std::max(octave.peak, std::abs(value))};
  }
  std::vector<Band> bands(1);
  std::int64_t below = 0;
  int gap = 0;
  for (int i = 0; i < kOctaves; ++i) {
    const Band& octave = octaves.at(i);
    if (octave.count == 0) {
      ++gap;
      continue;
    }
    if (gap >= kLeastGapOctaves && static_cast<double>(gap * below) >= kChanceBits)
      bands.push_back({.first_octave = i, .is_huge = is_mask(-octave.peak)});
    Band& band = bands.back();
    band.count += octave.count;
    band.squares += octave.squares;
    band.peak = octave.peak;
    band.scale = std::sqrt(band.squares / static_cast<double>(band.count));
    below += octave.count;
    gap = 0;
  }
  return bands;
}

/// The values of a row, a column or the like.
struct Line {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  std::int64_t count = 0;
  /// Once it is closed: `peak` is the scale of those whose scale was above `telling`, and `rounding` the most for all.
  float peak = 0;
  float telling = HUGE_VALF;
  float rounding = HUGE_VALF;

  void close() {
    if (count == 0) return;
    peak = std::max(-low, high);
    telling = static_cast<float>(peak * telling_ratio(count));
    const double range = static_cast<double>(high) - low;
    if (peak > kLeastOffset && range > 0 && range * telling_ratio(count - 1) <= peak)
      rounding = static_cast<float>(kRoundingOfRange * range);
  }
};

/// One input's output, whose `size` and `rounding` are narrowed part by part.
class Parts {
 public:
  explicit Parts(const Tensor& truth) : values_(finite_values(truth)), bands_(bands_of(values_)) {
    while (main_ + 1 < bands_.size() && !bands_[main_ + 1].is_huge) ++main_;
    if (main_ + 1 < bands_.size()) mask_octave_ = bands_[main_ + 1].first_octave;
  }

  double scale() const { return bands_[main_].scale; }

  /// `usual` is the scale of most inputs' outputs. A few values may be far below it by chance.
  void start(double usual) {
    Band& main = bands_[main_];
    if (main.count == 0 || main.scale * telling_ratio(main.count) > usual) main.scale = std::max(main.scale, usual);
    scales_.top = std::max(main.peak, main.scale);
    std::array<float, kOctaves> by_octave{};
    for (const Band& band : bands_)
      std::fill(by_octave.begin() + band.first_octave, by_octave.end(), static_cast<float>(band.scale));
    scales_.values.reserve(values_.size());
    for (const float value : values_) scales_.values.push_back({by_octave.at(octave_of(value)), HUGE_VALF});
  }

  void add_to(Line& line, std::size_t i) const {
    if (values_[i] == 0 || masks(values_[i])) return;
    line.low = std::min(line.low, values_[i]);
    line.high = std::max(line.high, values_[i]);
    ++line.count;
  }

  void narrow_by(const Line& line, std::size_t i) {
    if (masks(values_[i])) return;
    Scales::Value& value = scales_.values[i];
    if (value.size >= line.telling) value.size = line.peak;
    value.rounding = std::min(value.rounding, line.rounding);
  }

  void narrow_along_axes(const Shape& shape) {
    if (values_.empty()) return;
    std::size_t block = values_.size();
    for (const std::int64_t extent : shape) {
      const std::size_t stride = block / extent;
      for (std::size_t first = 0; extent > 1 && first < values_.size(); first += block) {
        for (std::size_t start = first; start < first + stride; ++start) {
          Line line;
          for (std::size_t i = start; i < first + block; i += stride) add_to(line, i);
          line.close();
          for (std::size_t i = start; i < first + block; i += stride) narrow_by(line, i);
        }
      }
      block = stride;
    }
  }

  Scales finish() && {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      Scales::Value& value = scales_.values[i];
      const double own = std::abs(values_[i]);
      const double size = std::max<double>({own, value.size, scales_.top * kSameness / kRounding});
      const double rounding = std::min<double>(value.rounding, kRounding * size);
      value = {masks(values_[i]) ? Scales::kMask : static_cast<float>(size),
               static_cast<float>(std::max(rounding, kSameness * std::max(own, scales_.top)))};
    }
    return std::move(scales_);
  }

 private:
  bool masks(float value) const { return value < 0 && octave_of(value) >= mask_octave_; }

  std::vector<float> values_;
  std::vector<Band> bands_;
  /// The highest band that is not one of masks or the like.
  std::size_t main_ = 0;
  int mask_octave_ = kOctaves;
  Scales scales_;
};

/// How many places all inputs' outputs have in common: every one, or where their rows vary in number, the columns.
std::int64_t common_places(std::span<const Tensor> truths) {
  const auto all_share = [&](auto key) {
    return std::ranges::all_of(truths, [&](const Tensor& truth) { return key(truth) == key(truths[0]); });
  };
  const auto columns = [](const Tensor& truth) { return truth.shape().empty() ? 1 : truth.shape().back(); };
  if (all_share([](const Tensor& truth) { return truth.shape(); })) return truths[0].size();
  return all_share(columns) ? columns(truths[0]) : 0;
}

void narrow_across_inputs(std::span<const Tensor> truths, std::vector<Parts>& all) {
  std::vector<Line> lines(common_places(truths));
  if (lines.empty()) return;
  for (std::size_t input = 0; input < all.size(); ++input) {
    for (std::int64_t i = 0; i < truths[input].size(); ++i) all[input].add_to(lines[i % lines.size()], i);
  }
  for (Line& line : lines) line.close();
  for (std::size_t input = 0; input < all.size(); ++input) {
    for (std::int64_t i = 0; i < truths[input].size(); ++i) all[input].narrow_by(lines[i % lines.size()], i);
  }
}

}  // namespace

int octave_of(float value) { return static_cast<int>(std::bit_cast<std::uint32_t>(value) >> 23 & 0xffU); }

std::vector<Scales> scales_of(std::span<const Tensor> truths) {
  std::vector<Parts> all(truths.begin(), truths.end());
  std::vector<double> sorted(all.size());
  std::ranges::transform(all, sorted.begin(), &Parts::scale);
  std::ranges::sort(sorted);
  for (std::size_t input = 0; input < all.size(); ++input) {
    all[input].start(sorted[(sorted.size() - 1) / 2]);
    all[input].narrow_along_axes(truths[input].shape());
  }
  narrow_across_inputs(truths, all);
  std::vector<Scales> scales;
  scales.reserve(all.size());
  for (Parts& parts : all) scales.push_back(std::move(parts).finish());
  return scales;
}

}  // namespace whydiff
