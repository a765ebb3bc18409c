#include "platform/library.h"

#include <fmt/core.h>

#include <set>

#include "platform/binary_file.h"
#include "platform/folders.h"
#include "platform/windows/api.h"

namespace whydiff {
namespace fs = std::filesystem;
using namespace windows;
namespace {

/// Windows maps these names to its own DLLs, and has no files for them.
bool is_api_set(const std::string& name) { return name.starts_with("api-ms-") || name.starts_with("ext-ms-"); }

/// Windows says only that some DLL is missing or unfit, so the imports are followed as it follows them.
class ImportSearch {
 public:
  /// The folder of a library that is loaded by its path comes first.
  explicit ImportSearch(fs::path first_folder) : first_folder_(std::move(first_folder)) {}

  /// "FILE: REASON", or "".
  std::string fault_below(const std::string& file) {
    for (const std::string& name : imports_of(file)) {
      const std::string key = lower_case(name);
      if (is_api_set(key) || !seen_.insert(key).second || GetModuleHandleW(wide(name).c_str()) != nullptr) continue;
      const std::string found = file_of(name);
      if (found.empty()) return fmt::format("{}: {}", name, kLibraryNotFound);
      if (architecture_of(found) != own_architecture()) return fmt::format("{}: {}", found, kLibraryIsForeign);
      if (std::string fault = fault_below(found); !fault.empty()) return fault;
    }
    return "";
  }

 private:
  std::string file_of(const std::string& name) const {
    const std::string beside = first_folder_.empty() ? "" : file_of_library(narrow((first_folder_ / name).native()));
    return beside.empty() ? file_of_library(name) : beside;
  }

  fs::path first_folder_;
  std::set<std::string> seen_;
};

std::string complaint_about(const std::string& name, const fs::path& first_folder, std::error_code error) {
  const std::string file = file_of_library(name);
  const auto blame = [&](const std::string& reason) { return fmt::format("{}: {}", name, reason); };
  if (file.empty()) return blame(kLibraryNotFound);
  if (error.value() == ERROR_ACCESS_DENIED) return blame(kLibraryIsForbidden);
  if (error.value() == ERROR_PROC_NOT_FOUND) return blame(kLibraryLacksSymbol);
  const std::string architecture = architecture_of(file);
  if (!architecture.empty() && architecture != own_architecture()) return blame(kLibraryIsForeign);
  const std::string fault = ImportSearch(first_folder).fault_below(file);
  return fault.empty() ? blame(error.message()) : fault;
}

}  // namespace

Library::Library(const std::string& name, Binding binding) : name_(name), binding_(binding) {
  const bool is_path = file_name_of(name) != name;
  const fs::path path = is_path ? absolute_path(wide_path(name)) : fs::path(wide(name));
  handle_ = LoadLibraryExW(path.c_str(), nullptr, is_path ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
  if (handle_ != nullptr) return;
  const std::error_code error = last_error();
  throw std::runtime_error(complaint_about(name, path.parent_path(), error));
}

std::optional<Library> Library::preloaded_with(const std::string& /*symbol*/) { return std::nullopt; }

std::string Library::path() const { return path_of(static_cast<HMODULE>(handle_)); }

void* Library::address_of(const std::string& symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol.c_str()));
}

std::string library_with(const void* address) {
  HMODULE module = module_with(address);
  return module == nullptr ? "" : path_of(module);
}

Names library_folders() {
  Names folders = list_in_variable(kLibraryPathVariable);
  folders.insert(folders.begin(), text_from([](wchar_t* text, DWORD size) { return GetSystemDirectoryW(text, size); }));
  return folders;
}

}  // namespace whydiff
