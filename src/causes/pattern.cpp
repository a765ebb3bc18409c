#include "causes/pattern.h"

#include <algorithm>
#include <cmath>

#include "causes/misreadings.h"
#include "core/thresholds.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using cause_facts::Pattern;

/// A rule fitted to fewer values than this proves nothing.
constexpr std::int64_t kLeastValuesPerParameter = 4;
/// A rule must explain the error well, not just bring it under the threshold.
constexpr double kExplainedScore = 2;

/// One kernel's gain may depend on the length of its sum, but a small fault must not stand for a large one.
constexpr double kSameSize = 8;
constexpr double kShareLeftByPattern = 0.01;
/// Of the squared error, what rounding to bf16 or to 8 bits leaves when values are put in their places.
constexpr double kSquaresLeftByRounding = 1e-3;

/// How far a value may be from the one that it is taken for.
double tolerance_of(const Expectation& expectation) {
  double largest = 0;
  for (const double budget : expectation.budget())
    largest = std::isfinite(budget) ? std::max(largest, budget) : largest;
  return is_float(expectation.type()) ? kExplainedScore * largest : 0;
}

/// For a result that is too long or too short along one axis, and right as far as both go.
std::optional<Pattern> other_length(const Expectation& expectation, const Tensor& got) {
  const Tensor& due = expectation.value();
  if (due.shape().size() != got.shape().size() || due.size() == 0) return std::nullopt;
  const std::size_t axis = std::ranges::mismatch(due.shape(), got.shape()).in1 - due.shape().begin();
  if (axis == due.shape().size() ||
      !std::equal(due.shape().begin() + axis + 1, due.shape().end(), got.shape().begin() + axis + 1))
    return std::nullopt;
  const std::int64_t due_row = count_from(due.shape(), axis);
  const std::int64_t row = count_from(got.shape(), axis);
  const double tolerance = tolerance_of(expectation);
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const bool fits = i % row < due_row ? std::abs(got.at(i) - due.at(i / row * due_row + i % row)) <= tolerance
                                        : got.at(i) == got.at(due_row);
    if (!fits) return std::nullopt;
  }
  return row > due_row ? Pattern{Pattern::Kind::padded, "", got.at(due_row)} : Pattern{Pattern::Kind::cut_short};
}

/// For a result that has the right values, and its axes in another order.
std::optional<Pattern> other_axes(const Expectation& expectation, const Tensor& got) {
  const Tensor& due = expectation.value();
  if (due.size() != got.size() || got.size() < kLeastTellingValues) return std::nullopt;
  const double tolerance = tolerance_of(expectation);
  for (const Misreading& reading : misreadings_of(due.shape())) {
    if (reading.kind != Misreading::Kind::stored_in_order) continue;
    Shape shape;
    for (const std::int64_t axis : reading.order) shape.push_back(due.shape()[axis]);
    bool fits = same_extents(shape, got.shape());
    for (std::int64_t i = 0; fits && i < got.size(); ++i)
      fits = std::abs(got.at(i) - due.at(source_of(reading, i).value())) <= tolerance;
    if (fits) return Pattern{.kind = Pattern::Kind::permutation, .reading = reading};
  }
  return std::nullopt;
}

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
    return Pattern{*value == 0 ? Pattern::Kind::zeros : Pattern::Kind::constant, "", *value};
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
    return Pattern{Pattern::Kind::constant_factor, "", factor};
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
    if (!(left <= kExplainedScore || left < kShareLeftByPattern * score_)) return std::nullopt;
    return uniform ? Pattern{Pattern::Kind::constant_offset, "", offsets[0]}
                   : Pattern{Pattern::Kind::offset_per_channel, "", static_cast<std::int64_t>(axis)};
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
    return Pattern{Pattern::Kind::permutation};
  }

  std::optional<Pattern> misplacement() const {
    const double tolerance = tolerance_of(expectation_);
    for (const Misreading& reading : misreadings_of(wide_expected_.shape())) {
      if (is_placed_by(reading, tolerance)) return Pattern{.kind = Pattern::Kind::permutation, .reading = reading};
    }
    return std::nullopt;
  }

  std::optional<Pattern> whole_numbers() const {
    if (!is_float(expectation_.type()) || std::ranges::count(wrong_, true) < kLeastTellingValues) return std::nullopt;
    const std::vector<double> budget = expectation_.budget();
    for (const Pattern::Rounding rounding : kRoundings) {
      std::size_t i = 0;
      while (i < got_.size() && (got_[i] == to_whole_number(expected_[i] - budget[i], rounding) ||
                                 got_[i] == to_whole_number(expected_[i] + budget[i], rounding)))
        ++i;
      if (i == got_.size()) return Pattern{.kind = Pattern::Kind::other_rounding, .rounding = rounding};
    }
    return std::nullopt;
  }

  /// Each wrong integer has no more digits than f32, and is right in those.
  std::optional<Pattern> through_float() const {
    if (is_float(expectation_.type())) return std::nullopt;
    const double error = thresholds::kWrongScore * format_of(DType::f32).unit_roundoff;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      const bool fits = got_[i] != expected_[i] && got_[i] == round_to(DType::f32, got_[i]) &&
                        std::abs(got_[i] - expected_[i]) <= error * std::abs(expected_[i]);
      if (wrong_[i] && !fits) return std::nullopt;
    }
    return Pattern{Pattern::Kind::through_float, std::string(name_of(DType::f32))};
  }

  std::optional<Pattern> narrowing() const {
    if (size_of(expectation_.type()) != 8 || is_float(expectation_.type())) return std::nullopt;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      if (wrong_[i] && (std::abs(expected_[i]) < 0x1p31 || std::abs(got_[i]) > 0x1p32)) return std::nullopt;
    }
    return Pattern{Pattern::Kind::narrowed_integers};
  }

 private:
  bool is_placed_by(const Misreading& reading, double tolerance) const {
    std::int64_t explained = 0;
    double left = 0;
    double squares = 0;
    for (std::size_t i = 0; i < got_.size(); ++i) {
      const std::optional<std::int64_t> source = source_of(reading, i);
      if (!source) continue;
      const double error = std::abs(got_[i] - expected_[*source]);
      if (!(error <= tolerance)) return false;
      explained += wrong_[i] ? 1 : 0;
      left += error * error;
      squares += std::pow(got_[i] - expected_[i], 2);
    }
    return explained >= kLeastTellingValues && 2 * explained >= std::ranges::count(wrong_, true) &&
           left < kSquaresLeftByRounding * squares;
  }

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
  return a.kind == b.kind && (a.name == b.name || a.kind == Pattern::Kind::omitted_input ||
                              a.kind == Pattern::Kind::misread_input || a.kind == Pattern::Kind::late_cap);
}

bool is_same_mistake(const Pattern& a, const Pattern& b) {
  if (a.reading && b.reading && a.reading->kind != b.reading->kind) return false;
  if (!is_same_kind(a, b) || a.kind != Pattern::Kind::constant_factor) return is_same_kind(a, b);
  const double ratio = (std::get<double>(a.value) - 1) / (std::get<double>(b.value) - 1);
  return ratio > 1 / kSameSize && ratio < kSameSize;
}

double to_whole_number(double value, Pattern::Rounding rounding) {
  using enum Pattern::Rounding;
  switch (rounding) {
    case ties_away: return std::round(value);
    case ties_up: return std::floor(value + 0.5);
    case ties_to_odd: return std::nearbyint(value + 1) - 1;
    case toward_zero: return std::trunc(value);
    case down: return std::floor(value);
    case up: return std::ceil(value);
    case nearest: break;
  }
  return std::nearbyint(value);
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
  if (got.size() == 0) return std::nullopt;
  if (!assessment.same_shape) {
    std::optional<Pattern> pattern = other_length(expectation, got);
    if (!pattern) pattern = other_axes(expectation, got);
    return pattern && is_wanted(*pattern) ? pattern : std::nullopt;
  }
  const Fitter fitter(expectation, assessment, got);
  const std::size_t rank = expectation.value().shape().size();
  std::optional<Pattern> pattern;
  const auto is_next = [&](Pattern::Kind kind) { return !pattern && is_wanted({kind}); };
  if (is_next(Pattern::Kind::narrowed_integers)) pattern = fitter.narrowing();
  if (is_next(Pattern::Kind::through_float)) pattern = fitter.through_float();
  if (const std::optional<Pattern> constant = fitter.constant(); constant && is_next(constant->kind))
    pattern = constant;
  if (is_next(Pattern::Kind::constant_factor)) pattern = fitter.factor();
  if (is_next(Pattern::Kind::constant_offset)) pattern = fitter.offset(rank);
  if (is_next(Pattern::Kind::other_rounding)) pattern = fitter.whole_numbers();
  if (is_next(Pattern::Kind::permutation)) pattern = fitter.misplacement();
  if (is_next(Pattern::Kind::permutation)) pattern = fitter.permutation();
  for (std::size_t axis = 0; axis < rank && is_next(Pattern::Kind::offset_per_channel); ++axis)
    pattern = fitter.offset(axis);
  return pattern;
}

}  // namespace whydiff
