#include "ir/onnx/packing.h"

#include <cstdint>
#include <cstring>

#include "core/small_types.h"

namespace whydiff {

std::size_t packed_size(DType dtype, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  return is_packed(dtype) ? (count * bits_of(dtype) + 7) / 8 : count * size_of(dtype);
}

Tensor packed(const Tensor& tensor) {
  if (!is_packed(tensor.dtype())) return tensor;
  const int bits = bits_of(tensor.dtype());
  Tensor bytes(DType::u8, {static_cast<std::int64_t>(packed_size(tensor.dtype(), tensor.shape()))});
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const int field = tensor.values<std::uint8_t>()[i] & ((1 << bits) - 1);
    bytes.writable<std::uint8_t>()[i * bits / 8] |= field << (i * bits % 8);
  }
  return bytes;
}

Tensor unpacked(DType dtype, const Shape& shape, const std::shared_ptr<const std::byte>& bytes) {
  if (is_packed(dtype)) {
    const int bits = bits_of(dtype);
    const int sign = dtype == DType::i4 || dtype == DType::i2 ? 1 << (bits - 1) : 0;
    Tensor result = Tensor::uninitialized(dtype, shape);
    const std::span<std::int8_t> elements = result.writable<std::int8_t>();
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const int field = std::to_integer<int>(bytes.get()[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
      elements[i] = static_cast<std::int8_t>((field ^ sign) - sign);
    }
    return result;
  }
  if (reinterpret_cast<std::uintptr_t>(bytes.get()) % size_of(dtype) == 0) return {dtype, shape, bytes};
  Tensor aligned = Tensor::uninitialized(dtype, shape);
  std::memcpy(aligned.writable_data(), bytes.get(), aligned.byte_size());
  return aligned;
}

}  // namespace whydiff
