#include "align/joined_names.h"

#include <algorithm>

#include "align/words.h"

namespace whydiff::align {
namespace {

/// Dozens of long names.
constexpr std::size_t kLongestName = 4096;

}  // namespace

void JoinedNames::add(std::string_view name, std::size_t id) {
  const std::string key = loosest_key(name);
  // "conv11" is not "conv1" and "1".
  if (key.empty() || is_number(key.substr(0, 1))) return;
  if (const auto [known, is_new] = ids_.try_emplace(key, id); known->second != id) known->second.reset();
  lengths_.insert(key.size());
}

std::vector<std::size_t> JoinedNames::parts_of(std::string_view name) const {
  const std::string key = loosest_key(name);
  if (key.size() > kLongestName) return {};
  struct Split {
    int ways = 0;
    std::size_t start = 0;
    std::size_t id = 0;
  };
  // How the key splits up to each place.
  std::vector<Split> splits(key.size() + 1);
  splits[0].ways = 1;
  for (std::size_t start = 0; start < key.size(); ++start) {
    if (splits[start].ways == 0) continue;
    for (const std::size_t length : lengths_) {
      if (start + length > key.size()) break;
      const auto part = ids_.find(key.substr(start, length));
      const std::optional<std::size_t> id = part == ids_.end() ? std::nullopt : part->second;
      Split& split = splits[start + length];
      if (id) split = {std::min(split.ways + splits[start].ways, 2), start, *id};
    }
  }
  if (splits.back().ways != 1 || splits.back().start == 0) return {};
  std::vector<std::size_t> parts;
  for (std::size_t end = key.size(); end > 0; end = splits[end].start) parts.insert(parts.begin(), splits[end].id);
  return parts;
}

}  // namespace whydiff::align
