#pragma once

#include <functional>
#include <memory>
#include <string>

#include "formats/views.h"
#include "platform/file.h"

namespace whydiff::formats {

/// Fills `destination` from a file, or from something encoded in one. Safe to call from several threads.
using ReadBytes = std::function<void(std::int64_t offset, void* destination, std::size_t bytes)>;

ReadBytes bytes_of(File file);

/// How a dense array lies in a file.
struct RawArray {
  DType dtype = DType::f32;
  Shape shape;
  std::int64_t offset = 0;
  bool swapped = false;  ///< Whether the byte order is not the host's.
  bool column_major = false;
  bool opaque = false;  ///< Whether the elements are single bytes of a type that the file does not name.
};

/// The size of the data. Throws, blaming `origin`, if no tensor can have the shape.
std::int64_t data_bytes(const RawArray& array, const std::string& origin);
/// Adds an axis, within the limit on rank.
void add_axis(Shape& shape, std::int64_t extent, const std::string& origin);

Reader open_raw(ReadBytes bytes, const RawArray& array);

/// A whole file to parse. Only the pages that are looked at are read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);

  std::string_view text() const { return text_; }
  std::int64_t offset_of(std::string_view part) const { return part.data() - text_.data(); }

 private:
  std::shared_ptr<const std::byte> pages_;
  std::string_view text_;
};

/// An unsigned number of up to eight bytes.
std::uint64_t little_endian(std::string_view bytes);

}  // namespace whydiff::formats
