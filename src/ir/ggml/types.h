#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/tensor.h"

namespace whydiff::ggml {

/// The attribute that names the type of a product's weights, or of a table. The input holds either their bytes, with a
/// row on its last axis, or their values.
constexpr const char* kWeightsType = "type";

/// A way to store a row of values.
struct Type {
  /// As ggml spells it.
  std::string_view name;
  /// In a GGUF file.
  std::uint32_t number = 0;
  /// Values and bytes in one block.
  std::int64_t block = 1;
  std::int64_t bytes = 0;
  /// Set if each value stands by itself.
  std::optional<DType> plain;
  /// Writes one block's values. Null for a plain type, and for one that is only listed.
  void (*unpack_block)(const std::uint8_t* block, double* values) = nullptr;
  /// The relative L2 error that it leaves in normally distributed weights.
  double typical_error = 0;

  bool is_readable() const { return plain || unpack_block != nullptr; }
  std::int64_t bytes_for(std::int64_t values) const { return values / block * bytes; }
  /// Whole blocks of a readable type.
  void unpack(const std::byte* packed, std::span<double> values) const;
  /// The f64 values of a tensor of bytes, which has whole blocks on its last axis.
  Tensor unpacked(const Tensor& packed) const;
};

/// Null if there is none.
const Type* type_named(std::string_view name);
const Type* type_numbered(std::uint32_t number);

}  // namespace whydiff::ggml
