#pragma once

#include <string>
#include <string_view>

#include "formats/views.h"

/// Numbers in nested brackets: JSON lists, and what Python, NumPy and PyTorch print.
namespace whydiff::formats {

/// `start` may be cut off anywhere.
bool starts_like_printed_array(std::string_view start);

/// A table in the shape that the brackets give. Several arrays in a row are stacked.
Reader read_printed_array(std::string_view text, const std::string& path);

}  // namespace whydiff::formats
