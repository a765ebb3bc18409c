#include "formats/raw_array.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "formats/bounds.h"

namespace whydiff::formats {
namespace {

template <std::size_t kWidth>
void swap_bytes(std::byte* elements, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::reverse(elements + i * kWidth, elements + (i + 1) * kWidth);
}

/// Copies instead of mapping: memory stays flat, and a file that shrinks is an Error instead of a signal.
class FileReader final : public TensorReader {
 public:
  FileReader(ReadBytes bytes, const RawArray& array, Shape shape)
      : TensorReader(array.dtype, std::move(shape)),
        bytes_(std::move(bytes)),
        offset_(array.offset),
        swapped_(array.swapped) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    bytes_(offset_ + first * width, scratch, count * width);
    if (swapped_ && width == 2) swap_bytes<2>(scratch, count);
    if (swapped_ && width == 4) swap_bytes<4>(scratch, count);
    if (swapped_ && width == 8) swap_bytes<8>(scratch, count);
    return scratch;
  }

 private:
  ReadBytes bytes_;
  std::int64_t offset_;
  bool swapped_;
};

}  // namespace

ReadBytes bytes_of(File file) {
  return [shared = std::make_shared<const File>(std::move(file))](
             std::int64_t offset, void* destination, std::size_t bytes) { shared->read(offset, destination, bytes); };
}

std::int64_t data_bytes(const RawArray& array, const std::string& origin) {
  try {
    return element_count(array.shape) * size_of(array.dtype);
  } catch (const Error& error) {
    throw Error("{} has a damaged header: {}. Write it again.", origin, error.what());
  }
}

void add_axis(Shape& shape, std::int64_t extent, const std::string& origin) {
  if (shape.size() == kMaxRank) {
    throw Error("{} has more than {} dimensions. Write it again with fewer.", origin, kMaxRank);
  }
  shape.push_back(extent);
}

Reader open_raw(ReadBytes bytes, const RawArray& array) {
  if (!array.column_major) return std::make_shared<FileReader>(std::move(bytes), array, array.shape);
  Shape reversed_axes(array.shape.size());
  std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
  const Shape stored(array.shape.rbegin(), array.shape.rend());
  return permuted(std::make_shared<FileReader>(std::move(bytes), array, stored), reversed_axes);
}

MappedFile::MappedFile(const std::string& path) {
  const File file = File::open(path);
  const auto size = static_cast<std::size_t>(file.size());
  pages_ = file.map(0, size);
  text_ = {reinterpret_cast<const char*>(pages_.get()), size};
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) number = number << 8 | static_cast<unsigned char>(bytes[i]);
  return number;
}

}  // namespace whydiff::formats
