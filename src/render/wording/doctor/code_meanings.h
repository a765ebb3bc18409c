#pragma once

#include <string_view>

namespace whydiff {

struct CodeMeaning {
  std::string_view name;
  /// What the API's specification says that it means.
  std::string_view certain;
  /// What usually lies behind it, which is a guess, and what to try. Both may be empty.
  std::string_view suspected;
  std::string_view remedy;
};

/// `name` is that of a KnownCode.
const CodeMeaning& meaning_of_code(std::string_view name);

}  // namespace whydiff
