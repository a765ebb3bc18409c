#include "metrics/masks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "metrics/alike.h"
#include "metrics/doubles.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// The scores that are added to a mask, and storing it in bf16, move it by less than this share.
constexpr double kMaskSpread = 0.01;
/// The mildest mask in use, and what ONNX Runtime's converter clamps the others to.
constexpr double kMildestMask = -1e4;
/// Activations of language models reach a million, and may be the same in every sample.
constexpr double kLeastInfinity = 1e9;
/// Other values stay this many times smaller than a mask.
constexpr double kMaskGap = 16;

bool agree(double a, double b) { return a == b || std::abs(b / a - 1) < kMaskSpread; }

/// -Inf, or the lowest value of f32 or bf16.
bool is_lowest(double value) { return value <= -format_of(DType::bf16).largest; }

/// One huge value may come from a division by almost zero. These are what people write.
bool is_usual_constant(double value) {
  const auto written = static_cast<float>(std::pow(10, std::round(std::log10(-value))));
  return is_lowest(value) || value == -written;
}

/// Whether the places that `is_same_mask` accepts are masks in this tensor.
bool are_masks(const TensorReader& reference, const TensorReader& target) {
  struct Constant {
    double value;
    bool is_shown;
  };
  std::int64_t row_length = 1;
  for (const std::int64_t extent : reference.shape()) row_length = extent > 1 ? extent : row_length;
  std::vector<Constant> changed;
  double mildest = HUGE_VAL;
  // Values that are all far below zero share an offset, and mask nothing.
  double largest_other = std::nan("");
  std::int64_t in_row = 0;
  bool row_changed = false;
  const auto add = [&](std::int64_t position, double expected, double got) {
    if (position % row_length == 0) std::tie(in_row, row_changed) = std::pair(0, false);
    if (!is_same_mask(expected, got)) {
      if (std::isfinite(expected)) largest_other = std::fmax(largest_other, std::abs(expected));
      return true;
    }
    mildest = std::min({mildest, -expected, -got});
    if (!agree(expected, got)) {
      row_changed = true;
      const auto same =
          std::ranges::find_if(changed, [&](const Constant& each) { return agree(each.value, expected); });
      if (same != changed.end()) {
        same->is_shown = true;
      } else {
        changed.push_back({expected, is_usual_constant(expected)});
      }
    }
    // In a row of nothing but masks, their size decides what a softmax gives.
    return (++in_row < row_length || !row_changed) && changed.size() <= kMostKindsOfMask;
  };
  return visit_doubles(reference, target, 0, element_count(reference.shape()), add) && std::isfinite(mildest) &&
         kMaskGap * largest_other < mildest && std::ranges::all_of(changed, &Constant::is_shown);
}

/// One side of a pair, with NaN for each mask, as NaN on both sides enters no metric.
class WithoutMasks : public TensorReader {
 public:
  WithoutMasks(const TensorReader& side, const TensorReader& reference, const TensorReader& target)
      : TensorReader(side.dtype(), side.shape()), side_(side), reference_(reference), target_(target) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    std::memmove(scratch, side_.read(first, count, scratch), count * width);
    const Tensor nan = Tensor::from_doubles(dtype(), {1}, std::vector{std::nan("")});
    visit_doubles(reference_, target_, first, first + count, [&](std::int64_t position, double expected, double got) {
      if (is_same_mask(expected, got)) std::memcpy(scratch + (position - first) * width, nan.data(), width);
      return true;
    });
    return scratch;
  }

 private:
  const TensorReader& side_;
  const TensorReader& reference_;
  const TensorReader& target_;
};

bool may_hold_masks(const SideStatistics& side) {
  return is_float(side.dtype) && (side.inf_count > 0 || is_mask(side.min));
}

}  // namespace

bool is_mask(double value) { return value <= (1 - kMaskSpread) * kMildestMask; }

bool stands_for_infinity(double value) { return std::abs(value) >= (1 - kMaskSpread) * kLeastInfinity; }

bool is_same_mask(double expected, double got) {
  if (!is_mask(expected) || !is_mask(got)) return false;
  const bool is_clamped = got >= -kMostKindsOfMask * format_of(DType::f16).largest;
  return agree(expected, got) || is_lowest(expected) ||
         (stands_for_infinity(expected) && (is_clamped || is_lowest(got)));
}

bool holds_masks(const SideStatistics& values) { return is_mask(values.min) && kMaskGap * values.max < -values.min; }

bool changes_masks(const Metrics& metrics) {
  const SideStatistics& expected = metrics.reference;
  const SideStatistics& got = metrics.target;
  if (!may_hold_masks(expected) || !may_hold_masks(got)) return false;
  return expected.inf_count != got.inf_count || (is_same_mask(expected.min, got.min) && !agree(expected.min, got.min));
}

Metrics measure_without_masks(const TensorReader& reference, const TensorReader& target, const Metrics& whole) {
  if (whole.unequal_count == 0 || !may_hold_masks(whole.reference) || !may_hold_masks(whole.target) ||
      !are_masks(reference, target)) {
    return whole;
  }
  Metrics rest = measure(WithoutMasks(reference, reference, target), WithoutMasks(target, reference, target));
  std::tie(rest.reference, rest.target) = std::tie(whole.reference, whole.target);
  return rest;
}

std::optional<Metrics> measure_without_masks(const Tensor& reference, const Tensor& target) {
  const std::optional<Metrics> whole = measure_alike(reference, target);
  if (!whole) return std::nullopt;
  return measure_without_masks(*reader_of(reference), *reader_of(target), *whole);
}

bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, const Requirement& requirement) {
  const Metrics whole = measure(reference, target);
  return changes_masks(whole) && requirement.met_by(measure_without_masks(reference, target, whole));
}

}  // namespace whydiff
