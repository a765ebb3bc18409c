#pragma once

#include <algorithm>

#include "exact/call.h"
#include "exact/curves.h"
#include "exact/layout.h"
#include "exact/registry.h"

namespace whydiff::exact {

/// A tensor that is read a block at a time as if it had been broadcast and converted to a type of 64 bits.
class Broadcast {
 public:
  Broadcast(const Tensor& tensor, const Shape& shape, DType type);

  /// The elements, either where they lie or in `room`, which holds kBlock.
  const void* read(Index first, Index count, void* room) const;

 private:
  Tensor tensor_;
  DType type_;
  /// With neighbouring axes joined if both are broadcast or neither is. Empty if none is.
  Shape extents_;
  Shape strides_;
};

/// Applies a function to each pair of elements, after broadcasting both tensors and converting them to T.
template <typename T, typename Function>
auto combined(const Tensor& a, const Tensor& b, Function function) {
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  const Broadcast left(a, shape, Array<T>::kType);
  const Broadcast right(b, shape, Array<T>::kType);
  auto result =
      Array<std::conditional_t<std::is_floating_point_v<decltype(function(T(), T()))>, double, Index>>::uninitialized(
          shape);
  in_ranges(result.size(), 1, [&](Index first, Index last) {
    T room[2][kBlock];
    for (; first < last; first += kBlock) {
      const Index count = std::min(kBlock, last - first);
      const auto* x = static_cast<const T*>(left.read(first, count, room[0]));
      const auto* y = static_cast<const T*>(right.read(first, count, room[1]));
      auto* z = &result[first];
      for (Index i = 0; i < count; ++i) z[i] = function(x[i], y[i]);
    }
  });
  return result;
}

/// An operator that applies a function to each element of a float tensor.
template <typename Function>
Value map_floats(const Call& call, const Function& function) {
  return mapped(call.float_input(0).tensor, function).as(call.type(0));
}

/// The same for one of the curves.
template <Curve Curves::*kCurve>
Outputs along_curve(const Call& call) {
  return mapped_in_blocks(call.float_input(0).tensor, curves().*kCurve).as(call.type(0));
}

/// Likewise for an integer tensor.
inline Value map_integers(const Call& call, Index (*function)(Index)) {
  Integers y = Integers::copy_of(call.integers(0).tensor());
  for (Index& element : y) element = function(element);
  return y.as(call.type(0));
}

/// Add, Mul, Max and Min, for values of any one type.
Value sum_of(const Value& a, const Value& b);
Value product_of(const Value& a, const Value& b);
Value larger_of(const Value& a, const Value& b);
Value smaller_of(const Value& a, const Value& b);

}  // namespace whydiff::exact
