#include "formats/image.h"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <limits>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/raw_array.h"

namespace whydiff::formats {
namespace {

void check_pixels(std::int64_t rows, std::int64_t columns, std::string_view what) {
  if (rows < 1 || columns < 1 || rows > kMaxPixels / columns) {
    throw Error("{} has {} by {} pixels, and the limit is 1 to {}. Use another size.", what, columns, rows,
                with_commas(kMaxPixels));
  }
}

}  // namespace

bool has_image_extension(std::string_view path) {
  const std::string name = lower_case(path);
  return name.ends_with(".png") || name.ends_with(".jpg") || name.ends_with(".jpeg");
}

Tensor read_image(const std::string& path, int channels) {
  const MappedFile file(path);
  const std::string_view text = file.text();
  const auto* bytes = reinterpret_cast<const stbi_uc*>(text.data());
  const auto size = static_cast<int>(std::min<std::size_t>(text.size(), std::numeric_limits<int>::max()));
  int columns = 0;
  int rows = 0;
  int stored_channels = 0;
  // stb has decoders for older formats too, which are kept away from users' files.
  const bool is_known = text.starts_with("\x89PNG") || text.starts_with("\xff\xd8\xff");
  if (is_known && stbi_info_from_memory(bytes, size, &columns, &rows, &stored_channels) != 0) {
    check_pixels(rows, columns, path);
    if (stbi_uc* pixels = stbi_load_from_memory(bytes, size, &columns, &rows, &stored_channels, channels)) {
      return {DType::u8, {rows, columns, channels}, {reinterpret_cast<std::byte*>(pixels), stbi_image_free}};
    }
  }
  throw Error("{} is not a PNG or JPEG image, or is damaged or too large. Save it again as a PNG.", path);
}

Tensor resized_image(const Tensor& image, std::int64_t rows, std::int64_t columns) {
  check_pixels(rows, columns, "the model's input");
  const Shape& shape = image.shape();
  Tensor result(DType::u8, {rows, columns, shape[2]});
  if (stbir_resize_uint8(image.values<std::uint8_t>().data(), shape[1], shape[0], 0,
                         result.writable<std::uint8_t>().data(), columns, rows, 0, shape[2]) == 0) {
    throw std::bad_alloc();
  }
  return result;
}

}  // namespace whydiff::formats
