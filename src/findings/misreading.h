#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace whydiff {

/// A way in which the writer and the reader of a tensor's memory disagree on where its values lie.
struct Misreading {
  enum class Kind : std::uint8_t {
    /// The memory has the axes in `order`, and is read as if it had the tensor's own.
    stored_in_order,
    /// The reverse.
    read_in_order,
    /// The memory has the channels in blocks of `amount`, innermost.
    stored_in_blocks,
    /// A step along `axis` moves by `amount` values.
    stride,
    /// Rows, which span `axis` and all after it, lie `amount` values apart, and are read as if they had no padding.
    stored_with_pitch,
    /// The reverse.
    read_with_pitch,
    reversed,
    /// Each place gets the value that is `amount` further along `axis`.
    shifted,
    /// The last `amount` places along `axis` are not read.
    dropped_tail,
  };
  Kind kind = Kind::stride;
  Shape shape;
  std::size_t axis = 0;
  std::int64_t amount = 0;
  Shape order;
};

/// The values in the axes from `first` on.
inline std::int64_t count_from(const Shape& shape, std::size_t first) {
  return element_count({shape.begin() + first, shape.end()});
}

}  // namespace whydiff
