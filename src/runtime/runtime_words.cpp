#include "runtime/runtime_words.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "core/text.h"

namespace whydiff {
namespace {

bool has_any(std::string_view message, std::initializer_list<std::string_view> phrases) {
  const std::string text = lower_case(std::string(message));
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
}

}  // namespace

bool says_unimplemented(std::string_view message) {
  return has_any(message, {"could not find an implementation", "is not a registered function/op", "no conversion rule",
                           "does not support the following", "unsupported operation", "unsupported op ",
                           "unsupported operator", "not implemented", "notimplemented", "unimplemented"});
}

bool says_invalid(std::string_view message) {
  return has_any(message, {"invalid model", "type error", "inferenceerror", "invalid_graph", "field 'type'"});
}

}  // namespace whydiff
