#pragma once

#include <string>
#include <string_view>

#include "formats/raw_array.h"

namespace whydiff::formats {

/// Reads the Python dictionary in an npy file's header. The offset is left at 0.
RawArray parse_npy_dictionary(std::string_view text, const std::string& origin);

/// The dictionary for a row-major array in the host's byte order. NumPy must have the type.
std::string npy_dictionary(DType dtype, const Shape& shape);

}  // namespace whydiff::formats
