#include "core/name_patterns.h"

#include <algorithm>
#include <tuple>

#include "core/text.h"

namespace whydiff {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// Takes the digits at the start, and gives what orders them.
auto take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  const std::string_view value = digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
  return std::tuple(value.size(), value, -std::ssize(digits));
}

/// The length of the pattern's first item, which is no star, if it takes this letter. Else 0.
std::size_t item_taking(std::string_view pattern, char letter) {
  if (pattern[0] == '?') return 1;
  if (pattern[0] == '\\' && pattern.size() > 1) return pattern[1] == letter ? 2 : 0;
  const bool is_negated = pattern.starts_with("[!") || pattern.starts_with("[^");
  const std::size_t first = is_negated ? 2 : 1;
  const std::size_t end = pattern[0] == '[' ? pattern.find(']', first + 1) : kNone;
  if (end == kNone) return pattern[0] == letter ? 1 : 0;
  bool is_member = false;
  for (std::size_t at = first; at < end; ++at) {
    const char low = pattern[at];
    if (at + 2 < end && pattern[at + 1] == '-') at += 2;
    is_member = is_member || (letter >= low && letter <= pattern[at]);
  }
  return is_member != is_negated ? end + 1 : 0;
}

}  // namespace

bool precedes_naturally(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    if (kDigits.find(a[0]) != kNone && kDigits.find(b[0]) != kNone) {
      if (const auto order = take_number(a) <=> take_number(b); std::is_neq(order)) return std::is_lt(order);
    } else if (a[0] == b[0]) {
      a.remove_prefix(1);
      b.remove_prefix(1);
    } else {
      break;
    }
  }
  return a < b;
}

bool matches_pattern(std::string_view pattern, std::string_view name) {
  // Only the last star is ever given more letters, which bounds the time.
  std::size_t after_star = kNone;
  std::size_t taken_by_star = 0;
  std::size_t item = 0;
  for (std::size_t at = 0; at < name.size();) {
    if (item < pattern.size() && pattern[item] == '*') {
      std::tie(after_star, taken_by_star) = std::pair(++item, at);
    } else if (const std::size_t length = item < pattern.size() ? item_taking(pattern.substr(item), name[at]) : 0) {
      item += length;
      ++at;
    } else if (after_star != kNone) {
      std::tie(item, at) = std::pair(after_star, ++taken_by_star);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', item) == kNone;
}

}  // namespace whydiff
