#include <algorithm>

#include "commands/soak/thresholds.h"
#include "commands/soak/yardstick.h"
#include "core/recording.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;

struct Flips {
  /// Of the values that differ.
  double share = 0;
  double largest = 0;

  void add(const Flips& other) { *this = {std::max(share, other.share), std::max(largest, other.largest)}; }
};

Flips flips_between(const Tensor& expected, const Tensor& got) {
  const std::optional<Metrics> metrics = measure_alike(expected, got);
  if (!metrics) return {HUGE_VAL, HUGE_VAL};
  return {static_cast<double>(metrics->unequal_count) / std::max<std::int64_t>(metrics->count, 1), metrics->max_abs};
}

class IntegerYardstick final : public Yardstick {
 public:
  explicit IntegerYardstick(std::span<const Tensor> truths) : truths_(truths) {}

  bool is_rounding(std::size_t input, const Tensor& got) const override { return share_off(input, got) == 0; }

  bool is_anothers(std::size_t input, const Tensor& got) const override {
    const double near = share_off(input, got) / kNoiseMargin;
    return near > 0 &&
           std::ranges::any_of(truths_, [&](const Tensor& other) { return flips_between(other, got).share < near; });
  }

  double excess(std::size_t input, const Tensor& got) const override {
    const double share = share_off(input, got);
    return share == 0 ? 0 : share / std::max(kNoiseMargin * errors_.share, std::numeric_limits<double>::min());
  }

  void learn_error(std::size_t input, const Tensor& got) override { errors_.add(flips_between(truths_[input], got)); }

  void learn_unsteadiness(std::size_t /*input*/, const Tensor& once, const Tensor& again) override {
    unsteadiness_.add(flips_between(once, again));
  }

  ValueLimits tolerance(std::size_t /*input*/, const Requirement& given, bool is_steadiness_known) const override {
    Flips flips = unsteadiness_;
    if (!is_steadiness_known) flips.add(errors_);
    // So many are no near ties, but levels that round either way. As a share, they would excuse any damage.
    if (flips.share > kFlippedShare && errors_.largest == 1)
      return {{given.max_mismatch}, {{0, static_cast<float>(std::max(given.atol, flips.largest))}}};
    return {{std::max(given.max_mismatch, kNoiseMargin * flips.share)}, {{0, static_cast<float>(given.atol)}}};
  }

 private:
  double share_off(std::size_t input, const Tensor& got) const { return flips_between(truths_[input], got).share; }

  std::span<const Tensor> truths_;
  Flips errors_;
  Flips unsteadiness_;
};

}  // namespace

std::unique_ptr<Yardstick> integer_yardstick(std::span<const Tensor> truths) {
  return std::make_unique<IntegerYardstick>(truths);
}

}  // namespace whydiff
