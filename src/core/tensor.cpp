#include "core/tensor.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/memory.h"

namespace whydiff {
namespace {

/// Leaves room to multiply by an element's size and add a file offset.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

}  // namespace

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    empty = empty || extent == 0;
    if (extent < 0 || extent > kMaxElements / count) throw Error("no tensor can have the shape {}", shape_text(shape));
    count *= std::max<std::int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return shape.empty() ? "scalar" : text;
}

Shape coordinates_of(std::int64_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return coordinates;
}

Tensor::Tensor(DType dtype, Shape shape) : Tensor(uninitialized(dtype, std::move(shape))) {
  std::memset(writable_data(), 0, byte_size());
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<const std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), data_(std::move(data)) {}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  const std::size_t bytes = element_count(shape) * size_of(dtype);
  return {dtype, std::move(shape), allocate(bytes)};
}

namespace {

Tensor from_elements(DType from, const void* values, std::size_t count, DType dtype, Shape shape) {
  Tensor tensor = Tensor::uninitialized(dtype, std::move(shape));
  if (count != tensor.size()) throw Error("{} values do not fill the shape {}", count, shape_text(tensor.shape()));
  convert_elements(from, static_cast<const std::byte*>(values), dtype, tensor.writable_data(), tensor.size());
  return tensor;
}

}  // namespace

Tensor Tensor::from_doubles(DType dtype, Shape shape, std::span<const double> values) {
  return from_elements(DType::f64, values.data(), values.size(), dtype, std::move(shape));
}

Tensor Tensor::from_integers(DType dtype, Shape shape, std::span<const std::int64_t> values) {
  return from_elements(DType::i64, values.data(), values.size(), dtype, std::move(shape));
}

double Tensor::at(std::int64_t position) const {
  double value = 0;
  convert_elements(dtype_, data() + position * size_of(dtype_), DType::f64, reinterpret_cast<std::byte*>(&value), 1);
  return value;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) throw Error("cannot reshape {} to {}", shape_text(shape_), shape_text(shape));
  return {dtype_, std::move(shape), data_};
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return from_elements(tensor.dtype(), tensor.data(), tensor.size(), dtype, tensor.shape());
}

Tensor rounded_to(const Tensor& tensor, DType float_type) {
  Tensor result = from_elements(tensor.dtype(), tensor.data(), tensor.size(), DType::f64, tensor.shape());
  if (tensor.dtype() == float_type || float_type == DType::f64) return result;
  for (double& value : result.writable<double>()) value = round_to(float_type, value);
  return result;
}

Tensor transposed(const Tensor& tensor, const std::vector<std::int64_t>& order) {
  const std::size_t rank = order.size();
  const std::size_t width = size_of(tensor.dtype());
  Shape source_strides(rank, static_cast<std::int64_t>(width));
  for (std::size_t axis = rank; axis-- > 1;) source_strides[axis - 1] = source_strides[axis] * tensor.shape()[axis];
  Shape shape(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) shape[axis] = tensor.shape()[order[axis]];

  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  Shape at(rank);
  std::int64_t offset = 0;
  for (std::int64_t position = 0; position < result.size(); ++position) {
    std::memcpy(result.writable_data() + position * width, tensor.data() + offset, width);
    for (std::size_t axis = rank; axis-- > 0;) {
      offset += source_strides[order[axis]];
      if (++at[axis] < shape[axis]) break;
      offset -= shape[axis] * source_strides[order[axis]];
      at[axis] = 0;
    }
  }
  return result;
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace whydiff
