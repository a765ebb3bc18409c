#include "exact/elementwise.h"

#include <cstring>

#include "exact/scalar.h"

namespace whydiff::exact {

Broadcast::Broadcast(const Tensor& tensor, const Shape& shape, DType type) : tensor_(tensor), type_(type) {
  if (tensor.size() == element_count(shape) || element_count(shape) == 0) return;
  tensor_ = converted(tensor, type);
  const Shape own = followed_by(Shape(shape.size() - tensor.shape().size(), 1), tensor.shape());
  const Shape strides = strides_of(own);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const Index stride = own[axis] == 1 ? 0 : strides[axis];
    if (!extents_.empty() && (stride == 0) == (strides_.back() == 0)) {
      extents_.back() *= shape[axis];
      strides_.back() = stride;
    } else {
      extents_.push_back(shape[axis]);
      strides_.push_back(stride);
    }
  }
}

const void* Broadcast::read(Index first, Index count, void* room) const {
  constexpr Index kWidth = sizeof(Index);
  auto* elements = static_cast<std::byte*>(room);
  if (extents_.empty()) {
    const std::byte* stored = tensor_.data() + first * size_of(tensor_.dtype());
    if (tensor_.dtype() == type_) return stored;
    convert_elements(tensor_.dtype(), stored, type_, elements, count);
    return room;
  }
  for (Index done = 0, length = 0; done < count; done += length) {
    Index offset = 0;
    Index rest = first + done;
    for (std::size_t axis = extents_.size(); axis-- > 0; rest /= extents_[axis])
      offset += rest % extents_[axis] * strides_[axis];
    length = std::min(count - done, extents_.back() - (first + done) % extents_.back());
    const std::byte* source = tensor_.data() + offset * kWidth;
    if (strides_.back() != 0) {
      std::memcpy(elements + done * kWidth, source, length * kWidth);
      continue;
    }
    Index bits = 0;
    std::memcpy(&bits, source, kWidth);
    for (Index i = done; i < done + length; ++i) std::memcpy(elements + i * kWidth, &bits, kWidth);
  }
  return room;
}

Value sum_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, std::plus()).as(a.type);
  return combined<Index>(a.tensor, b.tensor, wrapping_add).as(a.type);
}

Value product_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, std::multiplies()).as(a.type);
  return combined<Index>(a.tensor, b.tensor, wrapping_multiply).as(a.type);
}

Value larger_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type))
    return combined<double>(a.tensor, b.tensor, [](double x, double y) { return larger(x, y); }).as(a.type);
  const Index flip = order_flip(a.type);
  return combined<Index>(a.tensor, b.tensor, [flip](Index x, Index y) { return (x ^ flip) > (y ^ flip) ? x : y; })
      .as(a.type);
}

Value smaller_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type))
    return combined<double>(a.tensor, b.tensor, [](double x, double y) { return smaller(x, y); }).as(a.type);
  const Index flip = order_flip(a.type);
  return combined<Index>(a.tensor, b.tensor, [flip](Index x, Index y) { return (x ^ flip) < (y ^ flip) ? x : y; })
      .as(a.type);
}

}  // namespace whydiff::exact
