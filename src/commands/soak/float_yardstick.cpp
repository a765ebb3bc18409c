#include <algorithm>
#include <array>

#include "commands/soak/scales.h"
#include "commands/soak/thresholds.h"
#include "commands/soak/yardstick.h"
#include "core/recording.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;

/// A device's errors by the size of the value. An error that was seen in one value may show in any larger one, and in
/// proportion in any smaller one. So the noise of boxes does not excuse scores, nor that of a dead channel the rest.
class RepeatNoise {
 public:
  void add(const Scales& scales, const Tensor& expected, const Tensor& got) {
    const Tensor wide_expected = converted(expected, DType::f64);
    const Tensor wide_got = converted(got, DType::f64);
    for (std::size_t i = 0; i < scales.values.size(); ++i) {
      const double error = std::abs(wide_got.values<double>()[i] - wide_expected.values<double>()[i]);
      const float size = scales.values[i].size;
      if (!std::isfinite(error)) continue;
      Errors& errors = seen_.at(octave_of(size));
      ++errors.count;
      errors.absolute = std::max(errors.absolute, error);
      if (size > 0 && size != Scales::kMask) errors.relative = std::max(errors.relative, error / size);
    }
    spread();
  }

  /// With a margin for those that were not seen.
  double limit_at(float size) const {
    const Errors& errors = limits_.at(octave_of(size));
    return std::max(errors.absolute, errors.relative * size);
  }

 private:
  struct Errors {
    std::int64_t count = 0;
    double absolute = 0;
    double relative = 0;
  };

  void spread() {
    Errors below;
    for (int octave = 0; octave < kOctaves; ++octave) {
      below = {below.count + seen_.at(octave).count, std::max(below.absolute, seen_.at(octave).absolute)};
      limits_.at(octave) = below;
    }
    const int last = octave_of(Scales::kMask) - 1;
    Errors above = limits_.at(last);
    for (int octave = last; octave >= 0; --octave) {
      Errors& limit = limits_.at(octave);
      above.relative = std::max(above.relative, seen_.at(octave).relative);
      if (limit.count >= kLeastErrors) above.absolute = limit.absolute;
      const double own = limit.count < kLeastErrors / kFewErrorsMargin ? HUGE_VAL : kFewErrorsMargin * limit.absolute;
      limit = {limit.count, std::min(own, above.absolute), above.relative};
    }
    for (Errors& limit : limits_) {
      const double margin = limit.count < kManyErrors ? 2 * kNoiseMargin : kNoiseMargin;
      limit = {limit.count, margin * limit.absolute, margin * limit.relative};
    }
  }

  std::array<Errors, kOctaves> seen_{};
  std::array<Errors, kOctaves> limits_{};
};

/// The largest difference, each in units of its place's limit; Inf for a misplaced NaN or Inf. It gives up at `enough`.
template <typename Limit>
double farthest(const Tensor& expected, const Tensor& got, Limit limit_at, double enough = HUGE_VAL) {
  const Tensor wide_expected = converted(expected, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  const auto wanted = wide_expected.values<double>();
  const auto found = wide_got.values<double>();
  double most = 0;
  for (std::size_t i = 0; i < wanted.size() && most < enough; ++i) {
    if (ledger::is_near(wanted[i], found[i], 0)) continue;
    const double error = std::abs(found[i] - wanted[i]);
    most = std::max(most, std::isfinite(error) ? error / limit_at(i) : HUGE_VAL);
  }
  return most;
}

class FloatYardstick final : public Yardstick {
 public:
  explicit FloatYardstick(std::span<const Tensor> truths) : truths_(truths), scales_(scales_of(truths)) {}

  bool is_rounding(std::size_t input, const Tensor& got) const override {
    return roundings(input, truths_[input], got) <= 1;
  }

  bool is_anothers(std::size_t input, const Tensor& got) const override {
    const Tensor wide = converted(got, DType::f64);
    if (farthest(truths_[input], wide, [&](std::size_t i) { return least_sameness(input, i); }) <= kNoiseMargin)
      return false;
    const double near = roundings(input, truths_[input], wide) / kNoiseMargin;
    return std::ranges::any_of(truths_, [&](const Tensor& other) {
      return same_extents(other.shape(), got.shape()) && roundings(input, other, wide, near) < near;
    });
  }

  double excess(std::size_t input, const Tensor& got) const override {
    return farthest(truths_[input], got, [&](std::size_t i) {
      const auto [size, rounding] = scales_[input].values[i];
      return std::max<double>(rounding, errors_.limit_at(size));
    });
  }

  void learn_error(std::size_t input, const Tensor& got) override { errors_.add(scales_[input], truths_[input], got); }

  void learn_unsteadiness(std::size_t input, const Tensor& once, const Tensor& again) override {
    unsteadiness_.add(scales_[input], once, again);
  }

  ValueLimits tolerance(std::size_t input, const Requirement& given, bool is_steadiness_known) const override {
    const std::vector<Scales::Value>& values = scales_[input].values;
    ValueLimits tolerance{{given.max_mismatch}, std::vector<ledger::Limit>(std::max<std::size_t>(values.size(), 1))};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double error = errors_.limit_at(values[i].size);
      // The repeats are few, and two runs cannot differ by more than both their errors.
      const double unsteadiness = std::min(unsteadiness_.limit_at(values[i].size), 2 * error);
      const double sameness = std::max({least_sameness(input, i), unsteadiness, is_steadiness_known ? 0 : error});
      const double rounding = std::max<double>({sameness, error, values[i].rounding, given.atol});
      tolerance.limits[i] = {narrowed(sameness), narrowed(rounding)};
    }
    return tolerance;
  }

 private:
  static float narrowed(double limit) { return static_cast<float>(std::min<double>(limit, Scales::kMask)); }

  double roundings(std::size_t input, const Tensor& expected, const Tensor& got, double enough = HUGE_VAL) const {
    return farthest(
        expected, got, [&](std::size_t i) { return scales_[input].values[i].rounding; }, enough);
  }

  double least_sameness(std::size_t input, std::size_t position) const {
    const auto [size, rounding] = scales_[input].values[position];
    if (size == Scales::kMask) return rounding * (kSameness / kRounding);
    return kSameness * std::max<double>(size, scales_[input].top);
  }

  std::span<const Tensor> truths_;
  std::vector<Scales> scales_;
  /// Against the truth, and between two runs.
  RepeatNoise errors_;
  RepeatNoise unsteadiness_;
};

}  // namespace

std::unique_ptr<Yardstick> float_yardstick(std::span<const Tensor> truths) {
  return std::make_unique<FloatYardstick>(truths);
}

}  // namespace whydiff
