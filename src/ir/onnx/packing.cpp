#include "ir/onnx/packing.h"

#include <cstdint>
#include <cstring>

namespace whydiff {
namespace {

bool is_four_bit(DType dtype) { return dtype == DType::i4 || dtype == DType::u4; }

}  // namespace

std::size_t packed_size(DType dtype, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  return is_four_bit(dtype) ? (count + 1) / 2 : count * size_of(dtype);
}

Tensor packed(const Tensor& tensor) {
  if (!is_four_bit(tensor.dtype())) return tensor;
  Tensor bytes(DType::u8, {(tensor.size() + 1) / 2});
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    bytes.writable<std::uint8_t>()[i / 2] |= (tensor.values<std::uint8_t>()[i] & 15) << (i % 2 * 4);
  }
  return bytes;
}

Tensor unpacked(DType dtype, const Shape& shape, const std::shared_ptr<const std::byte>& bytes) {
  if (is_four_bit(dtype)) {
    Tensor halves(DType::u8, shape);
    for (std::int64_t i = 0; i < halves.size(); ++i) {
      halves.writable<std::uint8_t>()[i] = std::to_integer<std::uint8_t>(bytes.get()[i / 2] >> (i % 2 * 4));
    }
    return converted(halves, dtype);
  }
  if (reinterpret_cast<std::uintptr_t>(bytes.get()) % size_of(dtype) == 0) return {dtype, shape, bytes};
  Tensor aligned = Tensor::uninitialized(dtype, shape);
  std::memcpy(aligned.writable_data(), bytes.get(), aligned.byte_size());
  return aligned;
}

}  // namespace whydiff
