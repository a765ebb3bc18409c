#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>

#include "exact/evaluate.h"

namespace whydiff::exact {

using Index = std::int64_t;

/// A copy in another type or the same, made on all threads.
Tensor copy_as(const Tensor& tensor, DType type);

/// A tensor in one of the two types that operators compute in.
template <typename T>
class Array {
 public:
  static constexpr DType kType = std::is_floating_point_v<T> ? DType::f64 : DType::i64;

  /// Shares the elements of a tensor that already has the type, so it must not be written to. u64 keeps its bits.
  explicit Array(const Tensor& tensor)
      : tensor_(tensor.dtype() == kType ? tensor : copy_as(tensor, kType)), elements_(tensor_.writable<T>()) {}
  static Array zeros(Shape shape) { return Array(Tensor(kType, std::move(shape))); }
  static Array uninitialized(Shape shape) { return Array(Tensor::uninitialized(kType, std::move(shape))); }
  static Array copy_of(const Tensor& tensor) { return Array(copy_as(tensor, kType)); }

  const Tensor& tensor() const { return tensor_; }
  const Shape& shape() const { return tensor_.shape(); }
  Index size() const { return tensor_.size(); }
  T operator[](Index position) const { return elements_[position]; }
  T& operator[](Index position) { return elements_[position]; }
  const T* begin() const { return elements_.data(); }
  const T* end() const { return begin() + size(); }
  T* begin() { return elements_.data(); }
  T* end() { return begin() + size(); }
  /// One of the consecutive runs of `length` elements.
  std::span<const T> row(Index number, Index length) const { return elements_.subspan(number * length, length); }
  std::span<T> row(Index number, Index length) { return elements_.subspan(number * length, length); }

  /// As a result of a declared type: floats stay f64, and integers wrap.
  Value as(DType type) const { return {converted(tensor_, is_float(type) ? DType::f64 : type), type}; }

 private:
  Tensor tensor_;
  std::span<T> elements_;
};

using Reals = Array<double>;
using Integers = Array<std::int64_t>;

/// Calls task(first, last) on ranges that cover [0, count), in parallel where that pays. `cost` is the number of
/// elements that one item stands for.
void in_ranges(Index count, Index cost, const std::function<void(Index first, Index last)>& task);

/// So many elements of a few tensors stay in the first-level cache.
constexpr Index kBlock = 1024;

/// Widens a tensor `length` elements at a time, and lets the function change each such block in place.
Reals mapped_in_blocks(const Tensor& x, const std::function<void(std::span<double>)>& function, Index length = kBlock);

/// Applies a function to every element.
template <typename Function>
Reals mapped(const Tensor& x, const Function& function) {
  return mapped_in_blocks(x, [&](std::span<double> values) {
    for (double& value : values) value = function(value);
  });
}
template <typename Function>
Reals mapped(const Reals& x, const Function& function) {
  return mapped(x.tensor(), function);
}

/// The value as a runtime holds it in its declared type, unless it would overflow there. Whatever turns a float into a
/// count or an index starts from this: 10 * 0.7f is 7 in f32, but 6.9999999 in f64.
double as_declared(double value, DType type);

/// The least and greatest value of an integer type. u64 stops at the greatest i64.
std::pair<Index, Index> range_of(DType integer_type);
/// Whether an integer type holds the value once its fraction is dropped.
bool fits(double value, DType integer_type);
/// Drops fractions. The specification leaves a value that does not fit undefined, so that is Unsupported.
Value truncated(const Reals& x, DType integer_type);

inline Index ceil_div(Index dividend, Index divisor) { return dividend / divisor + (dividend % divisor > 0 ? 1 : 0); }
/// The remainder in [0, divisor).
inline Index wrapped(Index dividend, Index divisor) { return (dividend % divisor + divisor) % divisor; }
inline Index wrapping_add(Index a, Index b) { return static_cast<Index>(static_cast<std::uint64_t>(a) + b); }
inline Index wrapping_subtract(Index a, Index b) { return static_cast<Index>(static_cast<std::uint64_t>(a) - b); }
inline Index wrapping_multiply(Index a, Index b) { return static_cast<Index>(static_cast<std::uint64_t>(a) * b); }

}  // namespace whydiff::exact
