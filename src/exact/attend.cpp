#include "exact/attend.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/product.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Repeats each head of the keys or values for the consecutive query heads that share it.
Tensor for_each_query_head(const Tensor& x, Index query_heads) {
  const Index heads = x.shape()[1];
  require(heads > 0 && query_heads % heads == 0, "the query heads must be a multiple of the key and value heads");
  if (heads == query_heads) return x;
  Shape sources = first_numbers(query_heads);
  for (Index& head : sources) head /= query_heads / heads;
  return taken(x, 1, sources);
}

Reals masked(const Reals& scores, const Scoring& scoring) {
  const Shape& shape = scores.shape();
  Reals y = Reals::copy_of(scores.tensor());
  for (const Tensor& bias : scoring.biases) y = combined<double>(y.tensor(), broadcast_to(bias, shape), std::plus());
  for (Index row = 0; scoring.visible && row * shape[3] < y.size(); ++row) {
    const KeyRange seen = scoring.visible(row / (shape[1] * shape[2]), row % shape[2]);
    for (Index key = 0; key < shape[3]; ++key) {
      if (key < seen.first || key >= seen.last) y[row * shape[3] + key] -= kInf;
    }
  }
  return y;
}

void softmax_with_sink(std::span<double> scores, double sink, const Sums& sums) {
  std::vector<double> all(scores.begin(), scores.end());
  all.push_back(sink);
  softmax_in_place(all, sums);
  std::copy_n(all.begin(), scores.size(), scores.begin());
}

}  // namespace

Tensor split_heads(const Tensor& x, Index heads) {
  const Shape& shape = x.shape();
  if (heads < 1 || heads > shape[2] || shape[2] % heads != 0)
    throw Error("the number of heads, {}, must divide {}", heads, shape[2]);
  return permuted(x.reshaped({shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Tensor merged_heads(const Tensor& by_head) {
  const Shape& shape = by_head.shape();
  return permuted(by_head, {0, 2, 1, 3}).reshaped({shape[0], shape[2], shape[1] * shape[3]});
}

Tensor rotated(const Tensor& by_head, const Reals& cosines, const Reals& sines, bool interleaved) {
  Reals y = Reals::copy_of(by_head);
  const Shape& shape = y.shape();
  const Index pairs = cosines.shape().back();
  require(pairs > 0 && 2 * pairs <= shape[3], "it must rotate an even part of each head");
  require(cosines.size() == shape[0] * shape[2] * pairs && sines.shape() == cosines.shape(),
          "each token needs one row of cosines and one of sines");
  for (Index row = 0; row * shape[3] < y.size(); ++row) {
    const auto head = y.row(row, shape[3]);
    const Index token = row / (shape[1] * shape[2]) * shape[2] + row % shape[2];
    for (Index pair = 0; pair < pairs; ++pair) {
      double& real = head[interleaved ? 2 * pair : pair];
      double& imaginary = head[interleaved ? 2 * pair + 1 : pairs + pair];
      const double cosine = cosines[token * pairs + pair];
      const double sine = sines[token * pairs + pair];
      std::tie(real, imaginary) = std::pair(cosine * real - sine * imaginary, sine * real + cosine * imaginary);
    }
  }
  return y.tensor();
}

Reals rows_at(const Tensor& table, const Shape& positions) {
  require(table.shape().size() == 2, "the cosines and sines must be matrices");
  for (const Index place : positions)
    require(place >= 0 && place < table.shape()[0], "a position is outside the cache");
  return Reals(taken(table, 0, positions));
}

Attended attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const Scoring& scoring,
                const Sums& sums) {
  const Shape& shape = queries.shape();
  require(keys.shape()[0] == shape[0] && part_of(keys.shape(), 0, 3) == part_of(values.shape(), 0, 3),
          "the queries, keys and values do not match");
  const double scale = scoring.scale != 0 ? scoring.scale : 1 / std::sqrt(static_cast<double>(shape[3]));
  const Reals products(matrix_product(queries, permuted(for_each_query_head(keys, shape[1]), {0, 1, 3, 2}), DType::f64,
                                      multiplier(sums)));
  const Reals scaled = mapped(products, [=](double x) { return x * scale; });
  const double cap = scoring.softcap;
  const Reals capped = cap > 0 ? mapped(scaled, [=](double x) { return cap * std::tanh(x / cap); }) : scaled;
  const Reals biased = masked(capped, scoring);

  Reals weights = Reals::copy_of(biased.tensor());
  Integers keyless = Integers::zeros(with_extent(shape, 3, 1));
  const Index length = keys.shape()[2];
  in_ranges(keyless.size(), length, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const auto row = weights.row(i, length);
      if (maximum_of(row) == -kInf) {
        keyless[i] = 1;
        std::ranges::fill(row, 0);
      } else if (scoring.sinks) {
        softmax_with_sink(row, (*scoring.sinks)[i / shape[2] % shape[1]], sums);
      } else {
        softmax_in_place(row, sums);
      }
    }
  });
  const auto weighted = [&](const Reals& by) {
    return matrix_product(by.tensor(), for_each_query_head(values, shape[1]), DType::f64, multiplier(sums));
  };
  if (!scoring.normalizes_last || is_exact(sums)) return {scaled, capped, biased, weights, weighted(weights), keyless};
  Reals peaks = Reals::uninitialized(keyless.shape());
  // Until a kernel has met the largest score, it divides by less.
  for (Index i = 0; i < peaks.size(); ++i) peaks[i] = keyless[i] == 1 ? 1 : maximum_of(weights.row(i, length)) / 2;
  const Tensor total = weighted(combined<double>(weights.tensor(), peaks.tensor(), std::divides()));
  const Tensor result = combined<double>(total, peaks.tensor(), std::multiplies()).tensor();
  return {scaled, capped, biased, weights, result, keyless};
}

void report_keyless(const Call& call, Index output, const Tensor& flags) {
  report_undefined(call, output, flags, "attending to no key at all is undefined");
}

Value merged_result(const Call& call, const Attended& attended, DType type) {
  if (std::ranges::count(attended.keyless, 1) > 0)
    report_keyless(call, 0, merged_heads(broadcast_to(attended.keyless.tensor(), attended.result.shape())));
  return {merged_heads(attended.result), type};
}

}  // namespace whydiff::exact
