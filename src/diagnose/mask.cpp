#include "diagnose/mask.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "diagnose/thresholds.h"
#include "metrics/doubles.h"

namespace whydiff {
namespace {

constexpr std::int64_t kBlock = 1 << 14;

/// Takes the values of a tensor in order.
class MaskSurvey {
 public:
  explicit MaskSurvey(std::int64_t row_length) : row_length_(row_length) {}

  /// False once the difference cannot be a mask's.
  bool add(double expected, double got) {
    if (seen_++ % row_length_ == 0) masked_in_row_ = 0;
    if (!(expected <= -thresholds::kLeastMask)) {
      error_ += (got - expected) * (got - expected);
      norm_ += expected * expected;
      return std::isfinite(error_);
    }
    if (masked_++ == 0) constant_ = expected;
    const bool is_constant = expected == constant_ || std::abs(expected / constant_ - 1) < thresholds::kMaskSpread;
    return is_constant && got <= -least_stored_ && ++masked_in_row_ < row_length_;
  }

  /// One huge value is as likely a division by almost zero.
  bool is_mask(double max_relative_l2) const {
    return masked_ > 1 && std::sqrt(error_) <= max_relative_l2 * std::sqrt(norm_);
  }

 private:
  double least_stored_ = format_of(DType::f16).largest;
  std::int64_t row_length_;
  std::int64_t seen_ = 0;
  std::int64_t masked_ = 0;
  std::int64_t masked_in_row_ = 0;
  double constant_ = 0;
  /// Sums of squares over the other values.
  double error_ = 0;
  double norm_ = 0;
};

}  // namespace

bool differs_only_in_mask(const TensorReader& reference, const TensorReader& target, double max_relative_l2) {
  if (reference.shape().empty()) return false;
  MaskSurvey survey(reference.shape().back());
  std::vector<std::byte> scratch(kBlock * sizeof(double));
  std::vector<double> expected(kBlock);
  std::vector<double> got(kBlock);
  const std::int64_t size = element_count(reference.shape());
  for (std::int64_t first = 0; first < size; first += kBlock) {
    const std::int64_t count = std::min(kBlock, size - first);
    read_doubles(reference, first, count, scratch.data(), expected.data());
    read_doubles(target, first, count, scratch.data(), got.data());
    for (std::int64_t i = 0; i < count; ++i) {
      if (!survey.add(expected[i], got[i])) return false;
    }
  }
  return survey.is_mask(max_relative_l2);
}

}  // namespace whydiff
