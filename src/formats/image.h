#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace whydiff::formats {

/// .png, .jpg or .jpeg, in either case.
bool has_image_extension(std::string_view path);

/// A u8 tensor of rows by columns by `channels`: 1 for grey, 3 for RGB, 4 for RGBA.
Tensor read_image(const std::string& path, int channels);

Tensor resized_image(const Tensor& image, std::int64_t rows, std::int64_t columns);

}  // namespace whydiff::formats
