#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace whydiff {

using Shape = std::vector<std::int64_t>;

/// Throws if a dimension is negative or the tensor could not be addressed.
std::int64_t element_count(const Shape& shape);
/// "1x3x224x224", or "scalar".
std::string shape_text(const Shape& shape);
/// The coordinates of an element, given its position in row-major order.
Shape coordinates_of(std::int64_t position, const Shape& shape);

/// A dense row-major array in the host's byte order. Copies share their elements, so only its maker may write to it.
class Tensor {
 public:
  /// An f32 tensor of shape [0].
  Tensor() = default;
  /// All zeros.
  Tensor(DType dtype, Shape shape);
  /// A view of aligned memory that `data` keeps alive, such as a mapped file.
  Tensor(DType dtype, Shape shape, std::shared_ptr<const std::byte> data);

  static Tensor uninitialized(DType dtype, Shape shape);
  /// Converted as by `converted`.
  static Tensor from_doubles(DType dtype, Shape shape, std::span<const double> values);
  static Tensor from_integers(DType dtype, Shape shape, std::span<const std::int64_t> values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return size_ * size_of(dtype_); }
  const std::byte* data() const { return data_.get(); }
  std::byte* writable_data() { return const_cast<std::byte*>(data_.get()); }

  /// T must be the storage type: std::uint16_t for f16 and bf16, std::uint8_t for bool.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(data()), static_cast<std::size_t>(size_)};
  }
  template <typename T>
  std::span<T> writable() {
    return {reinterpret_cast<T*>(writable_data()), static_cast<std::size_t>(size_)};
  }

  /// One element of any type. Slow in a loop: convert the tensor instead.
  double at(std::int64_t position) const;
  /// The same elements under another shape.
  Tensor reshaped(Shape shape) const;

 private:
  DType dtype_ = DType::f32;
  Shape shape_{0};
  std::int64_t size_ = 0;
  std::shared_ptr<const std::byte> data_;
};

using TensorMap = std::map<std::string, Tensor>;

/// Floats round to nearest. To an integer type, floats are truncated and saturate at 64 bits (NaN gives 0), and the
/// result wraps. A tensor that already has the type is shared, not copied.
Tensor converted(const Tensor& tensor, DType dtype);
/// Converts `count` elements as `converted` does.
void convert_elements(DType from, const std::byte* source, DType to, std::byte* destination, std::int64_t count);
/// An f64 tensor of the values that a float type would keep.
Tensor rounded_to(const Tensor& tensor, DType float_type);
/// Axis i of the result is axis `order[i]` of the tensor.
Tensor transposed(const Tensor& tensor, const std::vector<std::int64_t>& order);
/// Equal in type, shape and every bit.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace whydiff
