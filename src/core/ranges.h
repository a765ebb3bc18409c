#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "core/text.h"

namespace whydiff {

/// "row 4", or "rows 0-3, 7". The numbers ascend.
inline std::string ranges_text(const std::string& noun, const std::vector<std::int64_t>& numbers) {
  Names ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = std::adjacent_find(first, numbers.end(), [](std::int64_t a, std::int64_t b) { return b != a + 1; });
    if (last == numbers.end()) --last;
    ranges.push_back(std::to_string(*first) + (first == last ? "" : "-" + std::to_string(*last)));
    first = last + 1;
  }
  return noun + (numbers.size() == 1 ? " " : "s ") + listed(ranges);
}

}  // namespace whydiff
