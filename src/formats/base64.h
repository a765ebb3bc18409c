#pragma once

#include <string>
#include <string_view>

#include "formats/raw_array.h"

namespace whydiff::formats {

/// How many bytes the text stands for.
std::int64_t decoded_size(std::string_view base64);

/// Decodes any part of the `size` bytes whose base64 starts at `offset` of `text`.
ReadBytes base64_bytes(ReadBytes text, std::int64_t offset, std::int64_t size, std::string origin);

}  // namespace whydiff::formats
