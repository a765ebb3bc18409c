#pragma once

#include <string>
#include <string_view>

namespace whydiff::formats {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

bool starts_like_zip(std::string_view start);

/// Throws if a file with this start is empty, a pickle, or something else that is mistaken for a dump.
void refuse_known_mistakes(std::string_view start, const std::string& origin);

/// Throws an Error that says what a file with this start is instead of an npy file, and what to do about it.
[[noreturn]] void refuse_foreign(std::string_view start, const std::string& origin);

}  // namespace whydiff::formats
