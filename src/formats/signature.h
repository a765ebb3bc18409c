#pragma once

#include <string>
#include <string_view>

namespace whydiff::formats {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// Enough of a file's start to tell what it is.
constexpr std::size_t kSignatureBytes = 64;

bool starts_like_zip(std::string_view start);

/// Throws an Error that says what a file with this start is instead of an npy file, and what to do about it.
[[noreturn]] void refuse_foreign(std::string_view start, const std::string& origin);

}  // namespace whydiff::formats
