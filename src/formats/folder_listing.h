#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/kind.h"

namespace whydiff::formats {

/// The files of one folder that may hold tensors, sorted by name.
struct Folder {
  Names path;
  /// Ends with a slash.
  std::string prefix;
  std::map<Kind, Names> files;
  bool has_manifest = false;
};

/// The folders at and below a path that have such files, each before its subfolders.
std::vector<Folder> list_folders(const std::string& root);

}  // namespace whydiff::formats
