#pragma once

// What all attention operators share. "By head" is [batch, heads, sequence, size].

#include <functional>
#include <optional>

#include "exact/call.h"

namespace whydiff::exact {

/// [batch, sequence, heads * size] by head. Throws Error unless the heads divide the last axis.
Tensor split_heads(const Tensor& x, Index heads);
Tensor merged_heads(const Tensor& by_head);

/// Turns pairs of each head's first values by angles whose cosines and sines are [batch, sequence, pairs].
Tensor rotated(const Tensor& by_head, const Reals& cosines, const Reals& sines, bool interleaved);
/// The rows of a matrix of cosines or sines, one for each position. Throws Error for a position outside it.
Reals rows_at(const Tensor& table, const Shape& positions);

/// Keys `first` to `last`, exclusive.
struct KeyRange {
  Index first = 0;
  Index last = INT64_MAX;
};

/// What happens to the products of queries and keys, in this order.
struct Scoring {
  /// 0 stands for 1 / sqrt(size).
  double scale = 0;
  /// If positive, scores are squashed to this size by tanh.
  double softcap = 0;
  /// These are added. Each broadcasts to [batch, heads, queries, keys].
  std::vector<Tensor> biases;
  /// The keys that a query sees. Without it, all.
  std::function<KeyRange(Index sample, Index query)> visible;
  /// For each head, the score of one more key, whose value is zero.
  std::optional<Reals> sinks;
  /// Whether the values are summed before the weights are scaled to a sum of 1, which gives far larger running sums.
  bool normalizes_last = false;
};

struct Attended {
  /// The stages of the scores, each [batch, heads, queries, keys].
  Reals scaled;
  Reals capped;
  Reals masked;
  Reals weights;
  /// By head.
  Tensor result;
  /// [batch, heads, queries, 1]: 1 for a query that has no key. Its weights and result are zeros.
  Integers keyless;
};

/// The operands come by head. Consecutive heads of the queries share one of the keys and values.
Attended attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const Scoring& scoring,
                const Sums& sums);

/// The result as output 0, of [batch, queries, heads * size]. Any value is legal for a query that has no key.
Value merged_result(const Call& call, const Attended& attended, DType type);
/// Says so of an output whose shape `flags` has.
void report_keyless(const Call& call, Index output, const Tensor& flags);

}  // namespace whydiff::exact
