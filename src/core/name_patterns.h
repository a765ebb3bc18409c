#pragma once

#include <string_view>

namespace whydiff {

/// Whether `a` sorts before `b`, with runs of digits taken as numbers: "layer9" comes before "layer10".
bool precedes_naturally(std::string_view a, std::string_view b);

/// As a shell matches: `*`, `?`, a set such as `[a-c]` or `[!0]`, and a backslash before a letter that is meant as it
/// is.
bool matches_pattern(std::string_view pattern, std::string_view name);

}  // namespace whydiff
