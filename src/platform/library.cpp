#include "platform/library.h"

#include <filesystem>

#include "platform/binary_file.h"

namespace whydiff {
namespace fs = std::filesystem;

std::string file_of_library(const std::string& name) {
  std::error_code unreadable;
  if (file_name_of(name) != name) return fs::exists(name, unreadable) ? name : "";
  std::string foreign;
  for (const fs::path folder : library_folders()) {
    std::string file = (folder / name).string();
    if (!fs::exists(file, unreadable)) continue;
    if (architecture_of(file) == own_architecture()) return file;
    if (foreign.empty()) foreign = file;
  }
  return foreign;
}

}  // namespace whydiff
