// Operators that ONNX Runtime had before ONNX, or that come from NumPy and PyTorch.

#include <algorithm>
#include <cmath>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/summation.h"

namespace whydiff::exact::microsoft {
namespace {

Value reshaped_input(const Call& call, Index position, const Shape& shape) {
  return {call.tensor(position).reshaped(shape), call.type(position)};
}

Outputs pad(const Call& call) {
  const Value pads = reshaped_input(call, 1, {call.tensor(1).size()});
  return standard(call, "Pad", {call.input(0), pads, optional_input(call, 2)}, call.node().attributes);
}

Outputs expand_dims(const Call& call) {
  const Index axis = from_front(call.integer(1), call.rank(0) + 1, "axis");
  return reshaped_input(call, 0, with_axis_inserted(call.shape(0), axis, 1));
}

Outputs range(const Call& call) {
  const Value one(converted(Tensor::from_integers(DType::i64, {}, Shape{1}), call.type(0)));
  return standard(call, "Range", {call.input(0), call.input(1), call.has(2) ? call.input(2) : one});
}

Outputs causal_conv_with_state(const Call& call) {
  if (call.int_attribute("ndim", 1) != 1) throw Unsupported("CausalConvWithState is implemented for one axis");
  return row_of({.op_type = call.op_type()})->run(call);
}

Outputs unfold(const Call& call) {
  const Index axis = from_front(call.int_attribute("dim", -1), call.rank(0), "dim");
  const Index size = call.int_attribute("size");
  const Index step = call.int_attribute("step", 1);
  const Shape& shape = call.shape(0);
  require(size > 0 && size <= shape[axis] && step > 0, "the slices do not fit the axis");
  const Shape strides = strides_of(shape);
  const Shape unfolded = followed_by(with_extent(shape, axis, (shape[axis] - size) / step + 1), {size});
  const Shape steps = with_extent(strides, axis, strides[axis] * std::min(step, shape[axis]));
  return Value(strided(call.tensor(0), unfolded, followed_by(steps, {strides[axis]})), call.type(0));
}

/// Gauss-Jordan elimination with partial pivoting, which overwrites the matrix. `inverse` starts as zeros.
void invert(std::span<double> matrix, std::span<double> inverse, Index order) {
  for (Index k = 0; k < order; ++k) inverse[k * order + k] = 1;
  for (Index k = 0; k < order; ++k) {
    stop_if_cancelled();
    Index best = k;
    for (Index row = k + 1; row < order; ++row) {
      if (std::abs(matrix[row * order + k]) > std::abs(matrix[best * order + k])) best = row;
    }
    const double pivot = matrix[best * order + k];
    if (pivot == 0 || !std::isfinite(pivot)) throw Unsupported("a singular matrix has no inverse");
    for (const std::span<double> side : {matrix, inverse}) {
      for (Index column = 0; column < order; ++column) {
        std::swap(side[k * order + column], side[best * order + column]);
        side[k * order + column] /= pivot;
      }
    }
    for (Index row = 0; row < order; ++row) {
      const double factor = matrix[row * order + k];
      for (Index column = 0; row != k && column < order; ++column) {
        matrix[row * order + column] -= factor * matrix[k * order + column];
        inverse[row * order + column] -= factor * inverse[k * order + column];
      }
    }
  }
}

Outputs inverse(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index order = shape.back();
  require(shape[shape.size() - 2] == order, "its matrices must be square");
  Reals matrices = Reals::copy_of(call.float_input(0).tensor);
  Reals y = Reals::zeros(shape);
  for (Index i = 0; i * order * order < y.size(); ++i)
    invert(matrices.row(i, order * order), y.row(i, order * order), order);
  return y.as(call.type(0));
}

Outputs distances(const Call& call) {
  const bool is_squared = call.choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  const Index width = call.shape_of_rank(0, 2)[1];
  const Index count = call.shape_of_rank(1, 2)[0];
  const Reals a = call.reals(0);
  const Reals b = call.reals(1, {count, width});
  Reals y = Reals::uninitialized({call.shape(0)[0], count});
  in_ranges(y.size(), width, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      RunningSum squares(call.sums());
      for (Index k = 0; k < width; ++k) squares.add(std::pow(a[i / count * width + k] - b[i % count * width + k], 2));
      y[i] = is_squared ? squares.total() : std::sqrt(squares.total());
    }
  });
  return y.as(call.type(0));
}

/// It rounds as ONNX's operator of that name does.
void as_standard(const Node& node, Description& description) {
  description = row_of({.op_type = node.op_type})->description;
}

constexpr Operator kCopiedOperators[] = {
    {"CDist",
     distances,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::last_axis},
     2,
     "metric:sqeuclidean|euclidean"},
    {"CausalConvWithState", causal_conv_with_state, {.amend = as_standard}, 4, "activation:none|silu ndim"},
    {"ExpandDims", expand_dims, {Kind::move, kRearranges}, 2},
    {"Inverse", inverse, {.kind = Kind::reduction, .properties = kCancels, .terms = terms::last_two_axes}},
    {"Pad", pad, {.amend = as_standard}, 3, "mode:constant|reflect|edge"},
    {"Range", range, {.amend = as_standard}, 3},
    {"UnfoldTensor", unfold, {Kind::move, kDiscardsNan}, 1, "dim size step"},
};

}  // namespace

Family copied_operators() { return kCopiedOperators; }

}  // namespace whydiff::exact::microsoft
