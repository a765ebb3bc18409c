#include "exact/layout.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "exact/call.h"
#include "platform/machine/machine.h"

namespace whydiff::exact {
namespace {

template <std::size_t Width>
void copy_spaced(const std::byte* source, Index stride, std::byte* destination, Index count) {
  for (Index i = 0; i < count; ++i) std::memcpy(destination + i * Width, source + i * stride * Index{Width}, Width);
}

/// Copies `count` elements that lie `stride` elements apart.
void copy_run(const std::byte* source, Index stride, std::byte* destination, Index count, Index width) {
  if (stride == 1) {
    std::memcpy(destination, source, count * width);
    return;
  }
  switch (width) {
    case 1: return copy_spaced<1>(source, stride, destination, count);
    case 2: return copy_spaced<2>(source, stride, destination, count);
    case 4: return copy_spaced<4>(source, stride, destination, count);
    default: return copy_spaced<8>(source, stride, destination, count);
  }
}

Index width_of(const Tensor& tensor) { return static_cast<Index>(size_of(tensor.dtype())); }

}  // namespace

Shape part_of(const Shape& shape, Index first, Index last) {
  last = std::min<Index>(last, std::ssize(shape));
  return first < last ? Shape(shape.begin() + first, shape.begin() + last) : Shape();
}

Index count_of(const Shape& shape, Index first, Index last) { return element_count(part_of(shape, first, last)); }

Shape followed_by(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape with_extent(Shape shape, Index axis, Index extent) {
  shape[axis] = extent;
  return shape;
}

Shape with_axis_inserted(Shape shape, Index axis, Index extent) {
  shape.insert(shape.begin() + axis, extent);
  return shape;
}

Shape with_axis_removed(Shape shape, Index axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape first_numbers(Index count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (Index axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

void advance(Shape& coordinates, const Shape& shape) {
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++coordinates[axis] < shape[axis]) return;
    coordinates[axis] = 0;
  }
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = shape[shape.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      throw Error("the shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
    }
  }
  return shape;
}

void require_broadcast(const Shape& own, const Shape& shape) {
  if (broadcast_shape(own, shape) != shape)
    throw Error("the shape {} does not broadcast to {}", shape_text(own), shape_text(shape));
}

Tensor strided(const Tensor& source, const Shape& shape, const Shape& strides, Index first) {
  Tensor result = Tensor::uninitialized(source.dtype(), shape);
  if (result.size() == 0) return result;

  // The trailing axes that step evenly through the source make one run.
  Index outer_rank = std::ssize(shape);
  Index length = 1;
  Index stride = 1;
  for (; outer_rank > 0; --outer_rank) {
    const Index axis = outer_rank - 1;
    if (length == 1) stride = strides[axis];
    if (shape[axis] != 1 && strides[axis] != stride * length) break;
    length *= shape[axis];
  }
  const Shape outer = part_of(shape, 0, outer_rank);
  const Index width = width_of(source);
  // In a transposition, neighbouring runs read the same lines of the cache, so they take turns.
  constexpr Index kRunsTogether = 64;
  constexpr Index kTurn = 16;
  const Index runs = result.size() / length;
  const Index together = stride > 1 ? kRunsTogether : 1;
  const Index turn = stride > 1 ? kTurn : length;
  in_ranges(ceil_div(runs, together), together * length, [&](Index first_group, Index last_group) {
    Shape at = coordinates_of(first_group * together, outer);
    std::array<Index, kRunsTogether> offsets;
    for (Index run = first_group * together; run < std::min(last_group * together, runs); run += together) {
      const Index count = std::min(together, runs - run);
      for (Index i = 0; i < count; ++i, advance(at, outer))
        offsets[i] = std::inner_product(at.begin(), at.end(), strides.begin(), first);
      for (Index done = 0; done < length; done += turn) {
        const bool looks_ahead = stride > 1 && done + 2 * turn <= length;
        for (Index i = 0; i < count; ++i) {
          if (looks_ahead) prefetch(source.data() + (offsets[i] + (done + turn + i % turn) * stride) * width);
          copy_run(source.data() + (offsets[i] + done * stride) * width, stride,
                   result.writable_data() + ((run + i) * length + done) * width, std::min(turn, length - done), width);
        }
      }
    }
  });
  return result;
}

Tensor broadcast_to(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  require_broadcast(tensor.shape(), shape);
  if (tensor.size() == element_count(shape)) return tensor.reshaped(shape);
  const Shape own = followed_by(Shape(shape.size() - tensor.shape().size(), 1), tensor.shape());
  Shape strides = strides_of(own);
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1) strides[axis] = 0;
  }
  return strided(tensor, shape, strides);
}

Tensor permuted(const Tensor& tensor, const Shape& order) {
  if (std::is_sorted(order.begin(), order.end())) return tensor;
  const Shape source_strides = strides_of(tensor.shape());
  Shape shape;
  Shape strides;
  for (const Index axis : order) {
    shape.push_back(tensor.shape()[axis]);
    strides.push_back(source_strides[axis]);
  }
  return strided(tensor, shape, strides);
}

Tensor with_axis_moved(const Tensor& tensor, Index from, Index to) {
  return permuted(tensor,
                  with_axis_inserted(with_axis_removed(first_numbers(std::ssize(tensor.shape())), from), to, from));
}

Tensor sliced(const Tensor& tensor, Index axis, Index first, Index count) {
  const Shape strides = strides_of(tensor.shape());
  return strided(tensor, with_extent(tensor.shape(), axis, count), strides, first * strides[axis]);
}

Tensor taken(const Tensor& tensor, Index axis, std::span<const Index> positions, const Tensor* fill) {
  const Shape& shape = tensor.shape();
  Tensor result = Tensor::uninitialized(tensor.dtype(), with_extent(shape, axis, std::ssize(positions)));
  if (result.size() == 0) return result;
  const Index outer = count_of(shape, 0, axis);
  const Index inner = count_of(shape, axis + 1);
  const Index width = width_of(tensor);
  constexpr std::uint64_t kZero = 0;
  const std::byte* filler = fill != nullptr ? fill->data() : reinterpret_cast<const std::byte*>(&kZero);
  std::byte* destination = result.writable_data();
  for (Index block = 0; block < outer; ++block) {
    for (const Index position : positions) {
      if (position < 0) {
        copy_run(filler, 0, destination, inner, width);
      } else {
        std::memcpy(destination, tensor.data() + (block * shape[axis] + position) * inner * width, inner * width);
      }
      destination += inner * width;
    }
  }
  return result;
}

Tensor picked(const Tensor& tensor, const Integers& positions) {
  return taken(tensor.reshaped({tensor.size()}), 0, {positions.begin(), positions.end()}).reshaped(positions.shape());
}

DType common_storage(const Value& a, const Value& b) {
  require_alike(a, b);
  return a.tensor.dtype() == b.tensor.dtype() ? a.tensor.dtype() : DType::f64;
}

Value concatenated(const std::vector<Value>& parts, Index axis) {
  const Value& first = parts.front();
  Shape shape = with_extent(first.tensor.shape(), axis, 0);
  DType storage = first.tensor.dtype();
  for (const Value& part : parts) {
    const Shape& own = part.tensor.shape();
    if (own.size() != shape.size() || with_extent(own, axis, shape[axis]) != shape) {
      throw Error("cannot join {} and {} along axis {}", shape_text(first.tensor.shape()), shape_text(own), axis);
    }
    shape[axis] += own[axis];
    if (common_storage(first, part) == DType::f64) storage = DType::f64;
  }
  Tensor result = Tensor::uninitialized(storage, shape);
  const Index outer = result.size() == 0 ? 0 : count_of(shape, 0, axis);
  const Index width = width_of(result);
  Index offset = 0;
  for (const Value& part : parts) {
    if (part.tensor.size() == 0) continue;
    const Tensor source = converted(part.tensor, storage);
    const Index bytes = source.size() / outer * width;
    for (Index block = 0; block < outer; ++block) {
      std::byte* destination = result.writable_data() + block * (result.size() / outer) * width + offset;
      std::memcpy(destination, source.data() + block * bytes, bytes);
    }
    offset += bytes;
  }
  return {result, first.type};
}

Value stacked(std::vector<Value> parts, Index axis) {
  const Shape shape = parts.front().tensor.shape();
  for (Value& part : parts) {
    require(!part.sequence && part.tensor.shape() == shape, "the values to stack must be tensors of one shape");
    part.tensor = part.tensor.reshaped(with_axis_inserted(shape, axis, 1));
  }
  return concatenated(parts, axis);
}

std::vector<Value> split_into(const Value& value, Index axis, const Shape& lengths) {
  const Index extent = value.tensor.shape()[axis];
  std::vector<Value> parts;
  Index first = 0;
  for (const Index length : lengths) {
    if (length < 0 || length > extent - first) break;
    parts.emplace_back(sliced(value.tensor, axis, first, length), value.type);
    first += length;
  }
  if (parts.size() != lengths.size() || first != extent) throw Error("the parts' lengths must add up to {}", extent);
  return parts;
}

}  // namespace whydiff::exact
