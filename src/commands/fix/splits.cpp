#include "commands/fix/splits.h"

#include <algorithm>

namespace whydiff {

std::vector<Split> splits_of(std::size_t samples) {
  // They are spread out, since neighbouring files are often alike.
  const std::size_t period = std::min<std::size_t>(samples, 4);
  std::vector<Split> splits;
  for (const std::size_t held : {period - 1, std::size_t{0}, period}) {
    if (samples < 2 && held != period) continue;
    Split& split = splits.emplace_back();
    for (std::size_t i = 0; i < samples; ++i) (i % period == held ? split.held_back : split.fitted).push_back(i);
  }
  return splits;
}

}  // namespace whydiff
