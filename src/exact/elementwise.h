#pragma once

#include "exact/call.h"
#include "exact/layout.h"

namespace whydiff::exact {

/// Applies a function to each pair of elements, after broadcasting both tensors and converting them to T.
template <typename T, typename Function>
auto combined(const Tensor& a, const Tensor& b, Function function) {
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  const Array<T> x(broadcast_to(converted(a, Array<T>::kType), shape));
  const Array<T> y(broadcast_to(converted(b, Array<T>::kType), shape));
  auto result =
      Array<std::conditional_t<std::is_floating_point_v<decltype(function(T(), T()))>, double, Index>>::uninitialized(
          shape);
  in_ranges(result.size(), 1, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) result[i] = function(x[i], y[i]);
  });
  return result;
}

/// An operator that applies a function to each element of a float tensor.
inline Value map_floats(const Call& call, const std::function<double(double)>& function) {
  return mapped(call.reals(0), function).as(call.type(0));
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
