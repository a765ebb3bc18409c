#include "formats/raw_array.h"

#include <algorithm>
#include <numeric>

namespace whydiff::formats {
namespace {

template <std::size_t kWidth>
void swap_bytes(std::byte* elements, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::reverse(elements + i * kWidth, elements + (i + 1) * kWidth);
}

/// Copies instead of mapping: memory stays flat, and a file that shrinks is an Error instead of a signal.
class FileReader final : public TensorReader {
 public:
  FileReader(std::shared_ptr<const File> file, const RawArray& array, Shape shape)
      : TensorReader(array.dtype, std::move(shape)),
        file_(std::move(file)),
        offset_(array.offset),
        swapped_(array.swapped) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    file_->read(offset_ + first * width, scratch, count * width);
    if (swapped_ && width == 2) swap_bytes<2>(scratch, count);
    if (swapped_ && width == 4) swap_bytes<4>(scratch, count);
    if (swapped_ && width == 8) swap_bytes<8>(scratch, count);
    return scratch;
  }

 private:
  std::shared_ptr<const File> file_;
  std::int64_t offset_;
  bool swapped_;
};

}  // namespace

std::shared_ptr<const TensorReader> open_raw(std::shared_ptr<const File> file, const RawArray& array) {
  const auto long_axes = std::ranges::count_if(array.shape, [](std::int64_t extent) { return extent > 1; });
  if (!array.column_major || long_axes < 2) return std::make_shared<FileReader>(std::move(file), array, array.shape);
  const FileReader stored(std::move(file), array, Shape(array.shape.rbegin(), array.shape.rend()));
  std::vector<std::int64_t> reversed_axes(array.shape.size());
  std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
  return reader_of(transposed(stored.load(), reversed_axes));
}

}  // namespace whydiff::formats
