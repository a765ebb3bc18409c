#pragma once

#include <memory>

#include "core/file.h"
#include "core/source.h"

namespace whydiff::formats {

/// How a dense array lies in a file.
struct RawArray {
  DType dtype = DType::f32;
  Shape shape;
  std::int64_t offset = 0;
  bool swapped = false;  ///< Whether the byte order is not the host's.
  bool column_major = false;
};

/// Streams a row-major array from the file. A column-major one is loaded whole.
std::shared_ptr<const TensorReader> open_raw(std::shared_ptr<const File> file, const RawArray& array);

}  // namespace whydiff::formats
