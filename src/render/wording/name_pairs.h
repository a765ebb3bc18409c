#pragma once

#include <string_view>

#include "align/partners.h"
#include "core/text.h"

namespace whydiff {

/// "a = b" for each, with " = " as the link.
inline Names linked(const NamePairs& pairs, std::string_view link) {
  Names texts;
  texts.reserve(pairs.size());
  for (const auto& [first, second] : pairs) texts.push_back(joined({first, second}, link));
  return texts;
}

}  // namespace whydiff
