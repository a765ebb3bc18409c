// Windows reports changes to a file, but not that it is read. So only a file with nothing to lose passes for watched.

#include "platform/watch.h"

#include <windows.h>

namespace whydiff {

OpeningWatch::~OpeningWatch() {}

std::optional<int> OpeningWatch::add(const std::filesystem::path& file, std::error_code& error) {
  if (std::filesystem::file_size(file, error) == 0) return ++events_;
  error = {ERROR_NOT_SUPPORTED, std::system_category()};
  return std::nullopt;
}

std::vector<int> OpeningWatch::take_opened() const { return {}; }

}  // namespace whydiff
