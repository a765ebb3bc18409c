#pragma once

#include "core/text.h"

namespace whydiff {

/// "output "y"" or "outputs "a", "b"".
inline std::string outputs_text(const Names& outputs) {
  Names quoted;
  for (const std::string& name : outputs) quoted.push_back('"' + name + '"');
  return (outputs.size() == 1 ? "output " : "outputs ") + listed(quoted, 3);
}

/// "output "y" fails" or "outputs "a", "b" fail".
inline std::string outputs_fail(const Names& outputs) {
  return outputs_text(outputs) + (outputs.size() == 1 ? " fails" : " fail");
}

}  // namespace whydiff
