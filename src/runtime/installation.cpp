#include "runtime/installation.h"

#include <filesystem>

#include "platform/system.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// Taken at loading, since the loader's name may be relative to a folder that the host then leaves.
const fs::path kOwnFile = file_of_this_code();

}  // namespace

std::string installation_prefix() {
  std::error_code unreadable;
  for (fs::path folder = kOwnFile.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::is_directory(folder / WHYDIFF_WORKER_DIR, unreadable)) return folder.string();
  }
  return kOwnFile.parent_path().parent_path().string();
}

std::string worker_folder() {
  // On a device, the workers' folder may be all that there is.
  if (kOwnFile.stem().string().ends_with("-worker")) return kOwnFile.parent_path().string();
  return (fs::path(installation_prefix()) / WHYDIFF_WORKER_DIR).make_preferred().string();
}

std::string worker_file(const std::string& name) { return (fs::path(worker_folder()) / name).string(); }

std::string worker_program(const std::string& name) { return worker_file(name + "-worker" + kProgramSuffix); }

}  // namespace whydiff
