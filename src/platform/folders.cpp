#include "platform/folders.h"

#include <algorithm>

#include "core/name_patterns.h"

namespace whydiff {
namespace fs = std::filesystem;

Paths entries_of(const fs::path& folder, std::string_view prefix) {
  Paths found;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
  }
  std::ranges::sort(found,
                    [](const fs::path& a, const fs::path& b) { return precedes_naturally(b.string(), a.string()); });
  return found;
}

}  // namespace whydiff
