#pragma once

#include "core/text.h"

namespace whydiff {

/// "output "y"" or "outputs "a", "b"", with "output" as the noun.
inline std::string quoted_names(const std::string& noun, const Names& names) {
  Names quoted;
  for (const std::string& name : names) quoted.push_back('"' + name + '"');
  return noun + (names.size() == 1 ? " " : "s ") + listed(quoted, 3);
}

inline std::string outputs_text(const Names& outputs) { return quoted_names("output", outputs); }

/// "output "y" fails" or "outputs "a", "b" fail".
inline std::string outputs_fail(const Names& outputs) {
  return outputs_text(outputs) + (outputs.size() == 1 ? " fails" : " fail");
}

}  // namespace whydiff
