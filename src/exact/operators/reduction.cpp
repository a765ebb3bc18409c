#include <algorithm>
#include <cmath>
#include <utility>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/open_numbers.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Up to this size, millions of integers add up exactly in f64.
constexpr double kLargestSummed = 0x1p32;

/// A tensor rearranged so that each output element comes from one row.
struct Rows {
  Tensor elements;
  Index length;
  Shape result_shape;
};

Rows rows_to_reduce(const Call& call) {
  const Shape& shape = call.shape(0);
  Shape axes = checked_axes(call.attribute_or_input("axes", 1).value_or(Shape()), call.rank(0));
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = first_numbers(call.rank(0));
  std::sort(axes.begin(), axes.end());
  const bool keep = call.flag("keepdims", true);
  Shape kept_axes;
  Shape result_shape;
  Index length = 1;
  for (Index axis = 0; axis < call.rank(0); ++axis) {
    if (std::binary_search(axes.begin(), axes.end(), axis)) {
      length *= shape[axis];
      if (keep) result_shape.push_back(1);
    } else {
      kept_axes.push_back(axis);
      result_shape.push_back(shape[axis]);
    }
  }
  return {permuted(call.tensor(0), followed_by(kept_axes, axes)), length, result_shape};
}

using RealRow = std::span<const double>;

Reals reduced(const Call& call, double (*reduce)(RealRow, const Sums&)) {
  const Rows rows = rows_to_reduce(call);
  const Reals x(rows.elements);
  // A device's way of summing floats does not touch integers.
  const Sums& sums = is_float(call.type(0)) ? call.sums() : Sums();
  Reals y = Reals::uninitialized(rows.result_shape);
  in_ranges(y.size(), rows.length, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) y[i] = reduce(x.row(i, rows.length), sums);
  });
  return y;
}

Value reduce_reals(const Call& call, double (*reduce)(RealRow, const Sums&)) {
  if (!is_float(call.type(0)) &&
      std::ranges::any_of(Reals(call.tensor(0)), [](double x) { return std::abs(x) > kLargestSummed; })) {
    throw Unsupported(fmt::format("{} of integers beyond 32 bits is not implemented", call.op_type()));
  }
  return in_input_type(call, reduced(call, reduce));
}

Value fold_integers(const Call& call, Index start, const std::function<Index(Index, Index)>& step) {
  const Rows rows = rows_to_reduce(call);
  const Integers x(rows.elements);
  Integers y = Integers::uninitialized(rows.result_shape);
  for (Index i = 0; i < y.size(); ++i) {
    y[i] = start;
    for (const Index element : x.row(i, rows.length)) y[i] = step(y[i], element);
  }
  return y.as(call.type(0));
}

Outputs reduce_sum(const Call& call) {
  return is_float(call.type(0)) ? reduce_reals(call, sum_of) : fold_integers(call, 0, wrapping_add);
}

Outputs reduce_sum_square(const Call& call) {
  if (is_float(call.type(0))) return reduce_reals(call, sum_of_squares);
  return fold_integers(call, 0, [](Index sum, Index x) { return wrapping_add(sum, wrapping_multiply(x, x)); });
}

Outputs reduce_product(const Call& call) {
  if (!is_float(call.type(0))) return fold_integers(call, 1, wrapping_multiply);
  return reduce_reals(call, [](RealRow row, const Sums& /*sums*/) {
    double product = 1;
    for (const double x : row) product *= x;
    return product;
  });
}

Outputs reduce_l1(const Call& call) {
  if (!is_float(call.type(0))) {
    const bool has_sign = call.type(0) != DType::u64;
    return fold_integers(call, 0, [=](Index sum, Index x) {
      return has_sign && x < 0 ? wrapping_subtract(sum, x) : wrapping_add(sum, x);
    });
  }
  return reduce_reals(
      call, [](RealRow row, const Sums& sums) { return sum_of(row, sums, [](double x) { return std::abs(x); }); });
}

Outputs reduce_l2(const Call& call) {
  return reduce_reals(call, [](RealRow row, const Sums& sums) { return std::sqrt(sum_of_squares(row, sums)); });
}

Outputs reduce_mean(const Call& call) {
  const Value y = reduce_reals(
      call, [](RealRow row, const Sums& sums) { return sum_of(row, sums) / static_cast<double>(row.size()); });
  if (call.tensor(0).size() == 0) report_undefined(call, 0, y.tensor, "the mean of no values is undefined");
  return y;
}

Outputs reduce_log_sum(const Call& call) {
  return reduce_reals(call, [](RealRow row, const Sums& sums) { return std::log(sum_of(row, sums)); });
}

Outputs reduce_log_sum_exp(const Call& call) {
  return reduce_reals(call, [](RealRow row, const Sums& sums) {
    const double maximum = maximum_of(row);
    if (!std::isfinite(maximum)) return maximum;
    return maximum + std::log(sum_of(row, sums, [=](double x) { return std::exp(x - maximum); }));
  });
}

Outputs reduce_max(const Call& call) {
  if (is_float(call.type(0)))
    return extremes(call, reduced(call, [](RealRow row, const Sums& /*sums*/) { return maximum_of(row); }));
  const Index flip = order_flip(call.type(0));
  return fold_integers(call, range_of(call.type(0)).first,
                       [=](Index a, Index b) { return std::max(a ^ flip, b ^ flip) ^ flip; });
}

Outputs reduce_min(const Call& call) {
  if (!is_float(call.type(0))) {
    const Index flip = order_flip(call.type(0));
    return fold_integers(call, range_of(call.type(0)).second ^ flip,
                         [=](Index a, Index b) { return std::min(a ^ flip, b ^ flip) ^ flip; });
  }
  const auto minimum_of = [](RealRow row, const Sums& /*sums*/) {
    double minimum = kInf;
    for (const double x : row) minimum = smaller(minimum, x);
    return minimum;
  };
  return extremes(call, reduced(call, minimum_of));
}

/// Like RunningSum, for other operations.
template <typename T>
struct Fold {
  T value;
  T (*step)(T, T);

  void add(T term) { value = step(value, term); }
  T total() const { return value; }
};

template <typename Running>
Value accumulated(const Call& call, const Running& start) {
  using T = decltype(start.total());
  const Index axis = from_front(call.integer(1), call.rank(0), "axis");
  const Index last_axis = call.rank(0) - 1;
  const Index length = call.shape(0)[axis];
  const bool reverse = call.flag("reverse");
  const bool exclusive = call.flag("exclusive");
  auto y = Array<T>::copy_of(with_axis_moved(call.tensor(0), axis, last_axis));
  for (Index first = 0; first < y.size(); first += length) {
    Running running = start;
    T total = start.total();
    for (Index i = 0; i < length; ++i) {
      T& element = y[first + (reverse ? length - 1 - i : i)];
      running.add(element);
      const T before = std::exchange(total, running.total());
      element = exclusive ? before : total;
    }
  }
  return Array<T>(with_axis_moved(y.tensor(), last_axis, axis)).as(call.type(0));
}

Outputs cumulative_sum(const Call& call) {
  if (!is_float(call.type(0))) return accumulated(call, Fold<Index>{0, wrapping_add});
  return accumulated(call, RunningSum(call.sums()));
}

Outputs cumulative_product(const Call& call) {
  if (!is_float(call.type(0))) return accumulated(call, Fold<Index>{1, wrapping_multiply});
  return accumulated(call, Fold<double>{1, [](double a, double b) { return a * b; }});
}

constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"CumProd", cumulative_product, {.kind = Kind::reduction, .terms = terms::running}, 2, "exclusive reverse"},
    {"CumSum",
     cumulative_sum,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::running, .f16_since = 14},
     2,
     "exclusive:flag reverse:flag"},
    {"ReduceL1", reduce_l1, {.kind = Kind::reduction, .terms = terms::per_result}, 2, kReduceAttributes},
    {"ReduceL2", reduce_l2, {.kind = Kind::reduction, .terms = terms::per_result}, 2, kReduceAttributes},
    {"ReduceLogSum",
     reduce_log_sum,
     {.kind = Kind::reduction, .properties = kAbsoluteError | kLimitedDomain, .terms = terms::per_result},
     2,
     kReduceAttributes},
    {"ReduceLogSumExp",
     reduce_log_sum_exp,
     {.kind = Kind::reduction, .properties = kAbsoluteError, .terms = terms::per_result},
     2,
     kReduceAttributes},
    {"ReduceMax", reduce_max, {Kind::selection}, 2, kReduceAttributes},
    {"ReduceMean",
     reduce_mean,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::per_result},
     2,
     kReduceAttributes},
    {"ReduceMin", reduce_min, {Kind::selection}, 2, kReduceAttributes},
    {"ReduceProd", reduce_product, {.kind = Kind::reduction, .terms = terms::per_result}, 2, kReduceAttributes},
    {"ReduceSum",
     reduce_sum,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::per_result},
     2,
     kReduceAttributes},
    {"ReduceSumSquare", reduce_sum_square, {.kind = Kind::reduction, .terms = terms::per_result}, 2, kReduceAttributes},
};

}  // namespace

Family reduction_operators() { return kReductionOperators; }

}  // namespace whydiff::exact
