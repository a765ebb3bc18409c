#include "causes/pattern.h"

#include <algorithm>
#include <cmath>
#include "core/thresholds.h"

namespace whydiff {
namespace {

using cause_facts::Pattern;
using Kind = Pattern::Kind;

/// A rule fitted to fewer values than this proves nothing.
constexpr std::int64_t kLeastValuesPerParameter = 4;
/// A rule must explain the error well, not just bring it under the threshold.
constexpr double kExplainedScore = 2;

/// One kernel's gain may depend on the length of its sum, but a small fault must not stand for a large one.
constexpr double kSameSize = 8;
constexpr double kUnexplainedShare = 0.01;

class Fitter {
 public:
  Fitter(const Expectation& expectation, const Assessment& assessment, const Tensor& got)
      : expectation_(expectation),
        score_(assessment.score),
        wrong_(wrong_values(assessment)),
        wide_expected_(converted(expectation.value(), DType::f64)),
        wide_got_(converted(got, DType::f64)),
        expected_(wide_expected_.values<double>()),
        got_(wide_got_.values<double>()) {}

  std::optional<Pattern> constant() const {
    std::optional<double> value;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (!wrong_[i]) continue;
      if (value.value_or(got_[i]) != got_[i]) return std::nullopt;
      value = got_[i];
    }
    if (!value || !std::isfinite(*value) || (*value != 0 && std::count(wrong_.begin(), wrong_.end(), true) < 2)) {
      return std::nullopt;
    }
    return Pattern{*value == 0 ? Kind::zeros : Kind::constant, "", *value};
  }

  std::optional<Pattern> factor() const {
    double products = 0;
    double squares = 0;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (!std::isfinite(expected_[i] * got_[i])) continue;
      products += expected_[i] * got_[i];
      squares += expected_[i] * expected_[i];
    }
    const double factor = products / squares;
    if (!(score_after(1, [&](std::size_t i) { return got_[i] / factor; }) <= kExplainedScore)) return std::nullopt;
    return Pattern{Kind::constant_factor, "", factor};
  }

  /// An offset that depends only on the coordinate along `axis`, or on nothing if that is the rank.
  std::optional<Pattern> offset(std::size_t axis) const {
    const Shape& shape = wide_expected_.shape();
    const bool uniform = axis == shape.size();
    const std::int64_t groups = uniform ? 1 : shape[axis];
    const std::int64_t stride = uniform ? 1 : element_count({shape.begin() + axis + 1, shape.end()});
    std::vector<double> offsets(groups);
    for (std::size_t i = 0; i < got_.size(); ++i) offsets[i / stride % groups] += got_[i] - expected_[i];
    for (double& offset : offsets) offset /= static_cast<double>(got_.size()) / groups;
    const double left = score_after(groups, [&](std::size_t i) { return got_[i] - offsets[i / stride % groups]; });
    // A value that a large offset moved was rounded at its new size, for which there is no budget.
    if (!(left <= kExplainedScore || left < kUnexplainedShare * score_)) return std::nullopt;
    return uniform ? Pattern{Kind::constant_offset, "", offsets[0]}
                   : Pattern{Kind::offset_per_channel, "", static_cast<std::int64_t>(axis)};
  }

  std::optional<Pattern> permutation() const {
    const auto is_nan = [](double value) { return std::isnan(value); };
    if (std::ranges::any_of(got_, is_nan) || std::ranges::any_of(expected_, is_nan)) return std::nullopt;
    std::vector<double> sorted_expected(expected_.begin(), expected_.end());
    std::vector<double> sorted_got(got_.begin(), got_.end());
    std::ranges::sort(sorted_expected);
    std::ranges::sort(sorted_got);
    // Sorted, any two samples of one distribution are close, so the error must all but vanish.
    const double tolerance = is_float(expectation_.type()) ? std::ranges::max(expectation_.budget()) : 0;
    double sorted_squares = 0;
    double squares = 0;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (std::abs(sorted_expected[i] - sorted_got[i]) > tolerance) return std::nullopt;
      sorted_squares += std::pow(sorted_expected[i] - sorted_got[i], 2);
      squares += std::pow(expected_[i] - got_[i], 2);
    }
    if (sorted_squares > 1e-4 * squares) return std::nullopt;
    return Pattern{Kind::permutation};
  }

  std::optional<Pattern> narrowing() const {
    if (size_of(expectation_.type()) != 8 || is_float(expectation_.type())) return std::nullopt;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (wrong_[i] && (std::abs(expected_[i]) < 0x1p31 || std::abs(got_[i]) > 0x1p32)) return std::nullopt;
    }
    return Pattern{Kind::narrowed_integers};
  }

 private:
  /// The score once the rule is undone; Inf if that cannot tell.
  double score_after(std::int64_t parameters, const std::function<double(std::size_t)>& undone) const {
    if (!is_float(expectation_.type()) || got_.size() < kLeastValuesPerParameter * parameters) return HUGE_VAL;
    // The control: where only NaN or Inf is wrong, the finite values fit any rule that changes nothing.
    if (score_ <= thresholds::kWrongScore) return HUGE_VAL;
    Tensor repaired = Tensor::uninitialized(DType::f64, wide_expected_.shape());
    for (std::size_t i = 0; i < got_.size(); ++i) repaired.writable<double>()[i] = undone(i);
    const Assessment assessment = assess(expectation_, wide_expected_, repaired);
    return assessment.count(Mark::non_finite) + assessment.count(Mark::lost_nan) == 0 ? assessment.score : HUGE_VAL;
  }

  const Expectation& expectation_;
  double score_;
  Mask wrong_;
  Tensor wide_expected_;
  Tensor wide_got_;
  std::span<const double> expected_;
  std::span<const double> got_;
};

}  // namespace

bool is_same_kind(const Pattern& a, const Pattern& b) {
  // Each node has its own name for an input.
  return a.kind == b.kind && (a.name == b.name || a.kind == Kind::omitted_input);
}

bool is_same_mistake(const Pattern& a, const Pattern& b) {
  if (!is_same_kind(a, b) || a.kind != Kind::constant_factor) return is_same_kind(a, b);
  const double ratio = (std::get<double>(a.value) - 1) / (std::get<double>(b.value) - 1);
  return ratio > 1 / kSameSize && ratio < kSameSize;
}

Mask wrong_values(const Assessment& assessment) {
  Mask mask(assessment.marks.size());
  for (std::size_t i = 0; i < mask.size(); ++i) {
    const Mark mark = assessment.marks[i];
    mask[i] = mark == Mark::wrong || mark == Mark::non_finite || mark == Mark::lost_nan;
  }
  return mask;
}

std::optional<Pattern> find_pattern(const Expectation& expectation, const Assessment& assessment, const Tensor& got,
                                    const PatternTest& is_wanted) {
  if (!assessment.same_shape || got.size() == 0) return std::nullopt;
  const Fitter fitter(expectation, assessment, got);
  const std::size_t rank = expectation.value().shape().size();
  std::optional<Pattern> pattern;
  const auto is_next = [&](Kind kind) { return !pattern && is_wanted({kind}); };
  if (is_next(Kind::narrowed_integers)) pattern = fitter.narrowing();
  if (const std::optional<Pattern> constant = fitter.constant(); constant && is_next(constant->kind))
    pattern = constant;
  if (is_next(Kind::constant_factor)) pattern = fitter.factor();
  if (is_next(Kind::constant_offset)) pattern = fitter.offset(rank);
  if (is_next(Kind::permutation)) pattern = fitter.permutation();
  for (std::size_t axis = 0; axis < rank && is_next(Kind::offset_per_channel); ++axis) pattern = fitter.offset(axis);
  return pattern;
}

}  // namespace whydiff
