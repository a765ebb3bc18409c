#pragma once

#include <string>
#include <string_view>

#include "platform/file.h"

// The one place where bytes become text. Text is UTF-8, or UTF-16 that starts with its byte order mark.
namespace whydiff {

/// The text in UTF-8, without a mark: a part of `bytes` if they are UTF-8, so that nothing is copied, or else of
/// `storage`. Throws, naming `origin` and the line, if they are not text.
std::string_view decode_text(std::string_view bytes, const std::string& origin, std::string& storage);

/// The same for a first look, or for a file too large to be read through: nothing is checked, and UTF-16 ends at its
/// first flaw.
std::string_view skim_text(std::string_view bytes, std::string& storage);

/// Up to the first NUL, or the first byte that is not UTF-8.
std::string_view valid_start(std::string_view text);

/// A whole file, decoded.
std::string read_text(const File& file);

}  // namespace whydiff
