#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whydiff {

using Names = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// "65,536".
std::string with_commas(std::int64_t number);
/// "1 tensor", "2,000 tensors".
std::string counted(std::int64_t count, std::string_view noun);
std::string joined(const Names& parts, std::string_view separator);
/// "a, b, c and 4 more", showing at most `limit`.
std::string listed(const Names& names, std::size_t limit = 6);
/// Keeps empty parts.
Names split(std::string_view text, char separator);
/// What comes before the first separator, and after it.
std::pair<std::string, std::string> cut_at(char separator, const std::string& text);
/// With a full stop at the end.
std::string as_sentence(std::string_view text);
/// ASCII letters only.
std::string lower_case(std::string_view text);

}  // namespace whydiff
