#include "runtime/installation.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace whydiff {
namespace fs = std::filesystem;
namespace {

fs::path file_of_this_code() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&file_of_this_code), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code unreadable;
  // The loader has no name for the program itself. A library may be reached through `..` or a linked folder.
  if (object == nullptr || *object->l_name == '\0') return fs::read_symlink("/proc/self/exe", unreadable);
  const fs::path library = fs::absolute(object->l_name, unreadable);
  return fs::canonical(library.parent_path(), unreadable) / library.filename();
}

/// Taken at loading, since the loader's name may be relative to a folder that the host then leaves.
const fs::path kOwnFile = file_of_this_code();

}  // namespace

std::string installation_prefix() {
  std::error_code unreadable;
  for (fs::path folder = kOwnFile.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::is_directory(folder / WHYDIFF_WORKER_DIR, unreadable)) return folder;
  }
  return kOwnFile.parent_path().parent_path();
}

std::string worker_file(const std::string& name) { return fs::path(installation_prefix()) / WHYDIFF_WORKER_DIR / name; }

}  // namespace whydiff
