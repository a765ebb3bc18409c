#include "commands/kernel/peers.h"

#include <algorithm>

namespace whydiff::kernel {

Row medians_of_peers(std::span<const double> values, std::size_t width) {
  Row medians(values.size());
  for (std::size_t column = 0; column < width; ++column) {
    Row own;
    for (std::size_t e = column; e < values.size(); e += width) own.push_back(values[e]);
    medians[column] = median(own);
  }
  // Backwards, since the first row holds the columns' medians until its turn.
  for (std::size_t end = values.size(); end > 0; end -= width) {
    const auto row = values.subspan(end - width, width);
    const double of_row = median({row.begin(), row.end()});
    for (std::size_t column = 0; column < width; ++column)
      medians[end - width + column] = std::min(of_row, medians[column]);
  }
  return medians;
}

}  // namespace whydiff::kernel
