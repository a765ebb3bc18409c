#pragma once

#include <algorithm>
#include <filesystem>

#include "core/text.h"

namespace whydiff {

/// Whether writing to the path would replace one of the files, by any link, or would collide with one that is yet to
/// be written. A file may be given as --input takes it: NAME=FILE.
inline bool is_one_of_files(const std::string& path, const Names& files) {
  namespace fs = std::filesystem;
  std::error_code absent;
  return std::ranges::any_of(files, [&](const std::string& file) {
    return !file.empty() &&
           (fs::weakly_canonical(fs::absolute(file), absent) == fs::weakly_canonical(fs::absolute(path)) ||
            fs::equivalent(file, path, absent) || fs::equivalent(file.substr(file.find('=') + 1), path, absent));
  });
}

}  // namespace whydiff
