#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/views.h"

namespace whydiff::formats {

/// Bytes whose file does not say what they are. Reading them throws an Error that says how to tell whydiff.
class Untyped final : public TensorReader {
 public:
  Untyped(const Reader& bytes, std::string origin, std::optional<Shape> shape, std::optional<DType> likely);

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override;

  /// Flat unless the shape is known. Null if the size rules the type out.
  Reader as(DType dtype) const;
  /// The same, but throws in place of giving null.
  Reader require(DType dtype) const;
  /// The type that the file's name or its producer suggests, if the size allows it.
  std::optional<DType> likely() const { return likely_ && as(*likely_) ? likely_ : std::nullopt; }
  const std::optional<Shape>& known_shape() const { return known_shape_; }
  std::int64_t byte_size() const { return bytes_->shape()[0]; }
  /// Why it cannot be read, and the remedy.
  std::string complaint() const;

 private:
  Reader bytes_;
  std::string origin_;
  std::optional<Shape> known_shape_;
  std::optional<DType> likely_;
};

/// Null if the reader has a type.
const Untyped* untyped(const Reader& reader);

/// An entry for a file with no header. A shape, type or role in its name is used, and left out of the entry's name.
TensorEntry headerless_entry(const std::string& stem, const std::string& path);

/// Understands "f32", "fp32", "float32", "half", "int8" and the like, in either case.
std::optional<DType> dtype_spelled(std::string_view word);

}  // namespace whydiff::formats
