#pragma once

#include <string>

#include "core/text.h"

namespace whydiff {

/// In single quotes if a shell would split or expand it.
inline std::string shell_word(const std::string& word) {
  if (word.find_first_of(" \t\"'\\$`&|;<>()*?[]{}#~!") == std::string::npos) return word;
  return "'" + joined(split(word, '\''), "'\\''") + "'";
}

}  // namespace whydiff
