#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/raw_array.h"

namespace whydiff::formats {

/// Reads the header of the npy file that takes `size` bytes from `offset`, and checks that the data fills the rest.
RawArray read_npy_header(const ReadBytes& bytes, std::int64_t offset, std::int64_t size, const std::string& origin);
/// The array that a header describes.
Reader open_npy(ReadBytes bytes, const RawArray& array, const std::string& origin);

/// An entry that opens the file anew each time, so that a listing holds no descriptor.
TensorEntry npy_entry(std::string name, const std::string& path);

/// Types that NumPy lacks are widened exactly: bf16 and f8 to f32, and 4-bit integers to 8 bits.
void write_npy(const File& file, const Tensor& tensor);

/// In either case.
bool has_npy_extension(std::string_view name);
std::string without_npy_extension(std::string_view name);

}  // namespace whydiff::formats
