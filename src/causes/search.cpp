#include "causes/search.h"

namespace whydiff {
namespace {

template <typename List>
List concatenated(List first, const List& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The part of `items` that is needed beside `given`, which alone is not enough.
template <typename List>
List needed(const List& given, const List& items, const std::function<bool(const List&)>& holds) {
  if (items.size() <= 1) return items;
  const auto middle = items.begin() + static_cast<std::ptrdiff_t>(items.size() / 2);
  const List early(items.begin(), middle);
  const List late(middle, items.end());
  if (holds(concatenated(given, early))) return needed(given, early, holds);
  List from_late = needed(concatenated(given, early), late, holds);
  if (holds(concatenated(given, from_late))) return from_late;
  return concatenated(needed(concatenated(given, from_late), early, holds), from_late);
}

}  // namespace

Names minimal_subset(const Names& items, const std::function<bool(const Names&)>& holds) {
  return needed<Names>({}, items, holds);
}

NodeList minimal_subset(const NodeList& items, const std::function<bool(const NodeList&)>& holds) {
  return needed<NodeList>({}, items, holds);
}

}  // namespace whydiff
