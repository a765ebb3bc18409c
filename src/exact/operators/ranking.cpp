// Operators whose answer is a position in some order.

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// The keys of each row along the last axis. Where NaN sorts is not specified, so a row with one has no order.
struct RankedRows {
  Integers keys;
  /// With one column.
  Tensor is_unordered;
};

RankedRows rows_of(const Tensor& x, bool largest) {
  Integers is_unordered = Integers::zeros(with_extent(x.shape(), std::ssize(x.shape()) - 1, 1));
  if (!is_float(x.dtype())) return {sort_keys(x), is_unordered.tensor()};
  Reals values = Reals::copy_of(x);
  for (Index i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) continue;
    values[i] = largest ? kInf : -kInf;
    is_unordered[i / x.shape().back()] = 1;
  }
  return {sort_keys(values.tensor()), is_unordered.tensor()};
}

Value position_of_extreme(const Call& call, bool largest) {
  const Index axis = call.axis(0);
  const Shape& shape = call.shape(0);
  require(shape[axis] > 0, "its axis is empty");
  const auto [keys, is_unordered] = rows_of(with_axis_moved(call.tensor(0), axis, call.rank(0) - 1), largest);
  const bool last_wins = call.flag("select_last_index");
  Integers y =
      Integers::zeros(call.flag("keepdims", true) ? with_extent(shape, axis, 1) : with_axis_removed(shape, axis));
  for (Index i = 0; i < y.size(); ++i) {
    const auto row = keys.row(i, shape[axis]);
    for (Index k = 1; k < shape[axis]; ++k) {
      const Index best = row[y[i]];
      if (row[k] == best ? last_wins : (row[k] > best) == largest) y[i] = k;
    }
  }
  report_undefined(call, 0, is_unordered.reshaped(y.shape()), "the specification does not say where NaN sorts");
  return y.as(DType::i64);
}

Outputs arg_max(const Call& call) { return position_of_extreme(call, true); }
Outputs arg_min(const Call& call) { return position_of_extreme(call, false); }

Outputs top_k(const Call& call) {
  const Index axis = call.axis(-1);
  const Index last_axis = call.rank(0) - 1;
  const Index length = call.shape(0)[axis];
  const Index k = call.has_attribute("k") ? call.int_attribute("k") : call.integer(1);
  if (k < 0 || k > length) throw Error("cannot take {} of {} values", k, length);
  const bool largest = call.flag("largest", true);

  const Tensor x = with_axis_moved(call.tensor(0), axis, last_axis);
  const RankedRows rows = rows_of(x, largest);
  Integers indices = Integers::uninitialized(with_extent(x.shape(), last_axis, k));
  Integers positions = Integers::uninitialized(indices.shape());
  for (Index i = 0; i * k < indices.size(); ++i) {
    const auto row = rows.keys.row(i, length);
    Shape order = first_numbers(length);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [&](Index a, Index b) { return row[a] == row[b] ? a < b : (row[a] > row[b]) == largest; });
    for (Index place = 0; place < k; ++place) {
      indices[i * k + place] = order[place];
      positions[i * k + place] = i * length + order[place];
    }
  }
  const Tensor is_unordered =
      call.flag("sorted", true) || k == 1 ? rows.is_unordered : Tensor::from_integers(DType::i64, {}, Shape{1});
  for (const Index output : {0, 1}) {
    report_undefined(call, output, with_axis_moved(broadcast_to(is_unordered, indices.shape()), last_axis, axis),
                     "the order of TopK with NaN or with sorted=0 is undefined");
  }
  return {Value(with_axis_moved(picked(x, positions), last_axis, axis), call.type(0)),
          Value(with_axis_moved(indices.tensor(), last_axis, axis))};
}

Value index_list(const Shape& indices) {
  return Value(Tensor::from_integers(DType::i64, {std::ssize(indices)}, indices));
}

Outputs unique(const Call& call) {
  const bool flat = !call.has_attribute("axis");
  const Tensor x = flat ? call.tensor(0).reshaped({call.tensor(0).size()}) : call.tensor(0);
  const Index axis = flat ? 0 : call.axis(0);
  const Index count = x.shape()[axis];
  const Integers keys = sort_keys(with_axis_moved(x, axis, 0));
  const Index length = count_of(keys.shape(), 1);
  const auto before = [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(keys.row(a, length), keys.row(b, length));
  };
  Shape order = first_numbers(count);
  std::stable_sort(order.begin(), order.end(), before);

  Shape firsts;
  Shape first_of(count);
  for (const Index i : order) {
    if (firsts.empty() || before(firsts.back(), i)) firsts.push_back(i);
    first_of[i] = firsts.back();
  }
  if (!call.flag("sorted", true)) std::sort(firsts.begin(), firsts.end());
  Shape inverse(count);
  Shape counts(firsts.size());
  for (Index place = 0; place < std::ssize(firsts); ++place) inverse[firsts[place]] = place;
  for (Index i = 0; i < count; ++i) {
    inverse[i] = inverse[first_of[i]];
    ++counts[inverse[i]];
  }
  return {Value(taken(x, axis, firsts), call.type(0)), index_list(firsts), index_list(inverse), index_list(counts)};
}

constexpr Operator kRankingOperators[] = {
    {"ArgMax", arg_max, {Kind::comparison}, 1, "axis:axis select_last_index:flag keepdims"},
    {"ArgMin", arg_min, {Kind::comparison}, 1, "axis:axis select_last_index:flag keepdims"},
    {"TopK", top_k, {Kind::comparison}, 2, "axis:axis largest:flag k sorted"},
    {"Unique", unique, {Kind::comparison}, 1, "axis sorted"},
};

}  // namespace

Family ranking_operators() { return kRankingOperators; }

}  // namespace whydiff::exact
