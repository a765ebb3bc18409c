#pragma once

#include <cstddef>
#include <memory>

#include "core/tensor.h"

namespace whydiff {

/// The bytes that ONNX and the runtimes use for a tensor. They pack types of under 8 bits, low bits first.
std::size_t packed_size(DType dtype, const Shape& shape);
/// A tensor whose bytes are the packed ones: itself, unless it has such a type.
Tensor packed(const Tensor& tensor);
/// Shares the bytes where it can.
Tensor unpacked(DType dtype, const Shape& shape, const std::shared_ptr<const std::byte>& bytes);

}  // namespace whydiff
