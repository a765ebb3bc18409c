// Operators that take each row by itself.

#include <algorithm>
#include <bit>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/operators/ggml/families.h"
#include "exact/scalar.h"

namespace whydiff::exact::ggml {
namespace {

Index row_length(const Call& call) { return std::max<Index>(call.shape_of_rank(0, 4)[3], 1); }

/// `divisor_of` gets the sum of a row's squares, and their number.
template <typename Divisor>
Value normalized(const Call& call, bool centres, const Divisor& divisor_of) {
  Reals y = Reals::copy_of(call.float_input(0).tensor);
  const Index length = row_length(call);
  for (Index i = 0; i < y.size() / length; ++i) {
    const std::span<double> row = y.row(i, length);
    const double mean = centres ? sum_of(row, call.sums()) / static_cast<double>(length) : 0;
    for (double& value : row) value -= mean;
    const double divisor = divisor_of(sum_of_squares(row, call.sums()), static_cast<double>(length));
    for (double& value : row) value /= divisor;
  }
  return y.as(call.type(0));
}

template <bool kCentres>
Outputs norm(const Call& call) {
  const double epsilon = call.float_attribute("eps", 0);
  return normalized(call, kCentres, [=](double squares, double count) { return std::sqrt(squares / count + epsilon); });
}

Outputs l2_norm(const Call& call) {
  const double epsilon = call.float_attribute("eps", 0);
  return normalized(call, false, [=](double squares, double /*count*/) { return larger(std::sqrt(squares), epsilon); });
}

/// The third input gives each head one more score, whose share is dropped.
Outputs soft_max(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 4);
  const double scale = call.float_attribute("scale", 1);
  Reals y = mapped(call.float_input(0).tensor, [=](double x) { return x * scale; });
  if (call.has(1)) y = combined<double>(y.tensor(), mask_for(call, 1, shape), std::plus<>());
  const std::optional<Reals> sinks = call.has(2) ? std::optional(call.reals(2, {1, 1, 1, shape[1]})) : std::nullopt;
  const Index length = row_length(call);
  in_ranges(y.size() / length, length, [&](Index first, Index last) {
    std::vector<double> scores;
    for (Index i = first; i < last; ++i) {
      const std::span<double> row = y.row(i, length);
      scores.assign(row.begin(), row.end());
      if (sinks) scores.push_back((*sinks)[i / shape[2] % shape[1]]);
      softmax_in_place(scores, call.sums());
      std::copy_n(scores.begin(), length, row.begin());
    }
  });
  return y.as(call.type(0));
}

template <bool kAverages>
Outputs sum_rows(const Call& call) {
  const Reals x = call.reals(0);
  const Index length = row_length(call);
  Reals y = Reals::zeros(with_extent(x.shape(), 3, 1));
  for (Index i = 0; i < x.size() / length; ++i)
    y[i] = sum_of(x.row(i, length), call.sums()) / static_cast<double>(kAverages ? length : 1);
  return y.as(call.type(0));
}

Outputs argsort(const Call& call) {
  const Integers keys = sort_keys(call.tensor(0));
  const Index length = row_length(call);
  const bool descends = call.flag("descending");
  Integers order = Integers::uninitialized(keys.shape());
  Integers tied = Integers::zeros(keys.shape());
  for (Index i = 0; i < keys.size() / length; ++i) {
    const std::span<const Index> row = keys.row(i, length);
    Shape places = first_numbers(length);
    std::ranges::stable_sort(places, [&](Index a, Index b) { return descends ? row[a] > row[b] : row[a] < row[b]; });
    std::ranges::copy(places, order.row(i, length).begin());
    for (Index k = 1; k < length; ++k) {
      if (row[places[k - 1]] == row[places[k]]) tied[i * length + k - 1] = tied[i * length + k] = 1;
    }
  }
  if (std::ranges::count(tied, 1) > 0) report_undefined(call, 0, tied.tensor(), "the order of equal values is open");
  return order.as(DType::i32);
}

constexpr Description kNorm{.kind = Kind::normalization, .terms = terms::last_axis};
constexpr Description kRowSum{.kind = Kind::reduction, .properties = kCancels, .terms = terms::last_axis};

constexpr Operator kRowOperators[] = {
    {"ARGSORT", argsort, {Kind::comparison}, 1, "descending:flag"},
    {"L2_NORM", l2_norm, kNorm, 1, "eps:real"},
    {"MEAN", sum_rows<true>, kRowSum},
    {"NORM",
     norm<true>,
     {.kind = Kind::normalization, .properties = kCancels, .terms = terms::last_axis},
     1,
     "eps:real"},
    {"RMS_NORM", norm<false>, kNorm, 1, "eps:real"},
    {"SOFT_MAX",
     soft_max,
     {.kind = Kind::normalization, .properties = kApproximated, .terms = terms::last_axis},
     3,
     "scale:real max_bias"},
    {"SUM_ROWS", sum_rows<false>, kRowSum},
};

}  // namespace

Tensor mask_for(const Call& call, Index position, const Shape& scores) {
  require(call.shape_of_rank(position, 4)[2] >= scores[2], "the mask must have a row for each query");
  Tensor mask = repeated(sliced(call.float_input(position).tensor, 2, 0, scores[2]), scores);
  const double bias = call.float_attribute("max_bias", 0);
  if (bias <= 0) return mask;
  const auto first_heads = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(scores[1])));
  Reals slopes = Reals::uninitialized({1, scores[1], 1, 1});
  for (Index head = 0; head < scores[1]; ++head) {
    const double rank =
        head < first_heads ? static_cast<double>(head + 1) : static_cast<double>(head - first_heads) + 0.5;
    slopes[head] = std::exp2(-bias * rank / static_cast<double>(first_heads));
  }
  return combined<double>(mask, slopes.tensor(), std::multiplies<>()).tensor();
}

Family row_operators() { return kRowOperators; }

}  // namespace whydiff::exact::ggml
