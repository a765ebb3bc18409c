#pragma once

// Shapes, and moving elements about in whatever type they are stored. Callers check axes and positions.

#include <span>
#include <vector>

#include "exact/array.h"

namespace whydiff::exact {

/// Axes `first` to `last`, exclusive.
Shape part_of(const Shape& shape, Index first, Index last = INT64_MAX);
/// The number of elements along those axes.
Index count_of(const Shape& shape, Index first, Index last = INT64_MAX);
Shape followed_by(Shape front, const Shape& back);
Shape with_extent(Shape shape, Index axis, Index extent);
Shape with_axis_inserted(Shape shape, Index axis, Index extent);
Shape with_axis_removed(Shape shape, Index axis);
/// 0, 1, ..., count - 1.
Shape first_numbers(Index count);
Shape strides_of(const Shape& shape);
/// Steps coordinates to the next element in row-major order, and from the last to the first.
void advance(Shape& coordinates, const Shape& shape);
/// NumPy's rule. Throws Error if the shapes do not match.
Shape broadcast_shape(const Shape& a, const Shape& b);
/// Throws Error unless `own` broadcasts to `shape`.
void require_broadcast(const Shape& own, const Shape& shape);

/// A copy in which the element at coordinates c is element `first + c · strides` of the source.
Tensor strided(const Tensor& source, const Shape& shape, const Shape& strides, Index first = 0);
/// Throws Error if the tensor does not broadcast to the shape.
Tensor broadcast_to(const Tensor& tensor, const Shape& shape);
/// Axis i of the result is axis `order[i]` of the tensor.
Tensor permuted(const Tensor& tensor, const Shape& order);
Tensor with_axis_moved(const Tensor& tensor, Index from, Index to);
Tensor sliced(const Tensor& tensor, Index axis, Index first, Index count);
/// The slices at the given positions along an axis. A negative position gives a slice full of `fill`, which is one
/// element stored in the tensor's type, or zeros without it.
Tensor taken(const Tensor& tensor, Index axis, std::span<const Index> positions, const Tensor* fill = nullptr);
/// Elements by row-major position, with zero for a negative one.
Tensor picked(const Tensor& tensor, const Integers& positions);

/// Throws Error unless the parts are alike, and agree along the other axes.
Value concatenated(const std::vector<Value>& parts, Index axis);
/// Joins values of one shape along a new axis.
Value stacked(std::vector<Value> parts, Index axis);
/// Throws Error unless the lengths add up to the axis.
std::vector<Value> split_into(const Value& value, Index axis, const Shape& lengths);
/// A type that stores both values without loss. Throws Error unless they are alike.
DType common_storage(const Value& a, const Value& b);

}  // namespace whydiff::exact
