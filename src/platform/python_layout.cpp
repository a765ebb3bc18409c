#include "platform/python_layout.h"

#include "platform/system.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

constexpr const char* kProgram = kOnWindows ? "python.exe" : "python3";
constexpr const char* kProgramFolder = kOnWindows ? "Scripts" : "bin";

}  // namespace

Paths package_folders(const fs::path& prefix) {
  Paths folders;
  if (kOnWindows) {
    folders.push_back(prefix / "Lib" / "site-packages");
    // That of `pip install --user`.
    for (const fs::path& python : entries_of(prefix, "Python3")) folders.push_back(python / "site-packages");
  }
  for (const fs::path& python : entries_of(prefix / "lib", "python3")) {
    folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
  }
  return folders;
}

fs::path library_folder(const fs::path& prefix) { return kOnWindows ? prefix / "Library" / "bin" : prefix / "lib"; }

fs::path python_of(const fs::path& prefix) {
  // A link is not followed, as its place tells the interpreter which environment it belongs to.
  for (fs::path python : {prefix / kProgramFolder / kProgram, prefix / kProgram}) {
    if (is_runnable(python.string())) return python;
  }
  return {};
}

Paths prefixes_on_path() {
  Paths prefixes;
  for (const std::string& entry : list_in_variable("PATH")) {
    const fs::path folder = (fs::path(entry) / "").parent_path();
    if (is_runnable((folder / kProgram).string()))
      prefixes.push_back(folder.filename() == kProgramFolder ? folder.parent_path() : folder);
  }
  return prefixes;
}

}  // namespace whydiff
