#include "diagnose/search.h"

namespace whydiff {
namespace {

Names concatenated(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The part of `items` that is needed beside `given`, which alone is not enough.
Names needed(const Names& given, const Names& items, const std::function<bool(const Names&)>& holds) {
  if (items.size() <= 1) return items;
  const auto middle = items.begin() + static_cast<std::ptrdiff_t>(items.size() / 2);
  const Names early(items.begin(), middle);
  const Names late(middle, items.end());
  if (holds(concatenated(given, early))) return needed(given, early, holds);
  Names from_late = needed(concatenated(given, early), late, holds);
  if (holds(concatenated(given, from_late))) return from_late;
  return concatenated(needed(concatenated(given, from_late), early, holds), from_late);
}

}  // namespace

Names minimal_subset(const Names& items, const std::function<bool(const Names&)>& holds) {
  return needed({}, items, holds);
}

}  // namespace whydiff
