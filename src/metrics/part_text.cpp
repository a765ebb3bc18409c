#include "metrics/part_text.h"

#include <fmt/core.h>

#include <cmath>

#include "core/text.h"

namespace whydiff {

std::string part_text(const Part& part) {
  Names ranges;
  for (std::size_t axis = 0; axis < part.begin.size(); ++axis) {
    const auto [begin, end] = std::pair(part.begin[axis], part.end[axis]);
    ranges.push_back(end == begin + 1 ? std::to_string(begin) : fmt::format("{}:{}", begin, end));
  }
  const std::string error = part.peak == 0 ? fmt::format("values of up to {:.2g} in place of zeros", part.max_abs)
                            : part.is_centred
                                ? fmt::format("relative L2 {:.2g} without the common offset", part.relative_l2)
                                : fmt::format("relative L2 {:.2g}", part.relative_l2);
  const std::string among = std::isinf(part.ceiling) ? "" : fmt::format("the values up to {:.3g} of ", part.peak);
  return fmt::format("{} in {}[{}]", error, among, joined(ranges, ", "));
}

}  // namespace whydiff
