#include "platform/library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <fstream>

namespace whydiff {
namespace fs = std::filesystem;

Library::Library(const std::string& name, Binding binding) : name_(name), binding_(binding) {
  const int flags = binding == Binding::at_once ? RTLD_NOW
                    : binding == Binding::lazy  ? RTLD_LAZY
                                                : RTLD_LAZY | RTLD_GLOBAL;
  handle_ = dlopen(name.c_str(), flags);
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

std::optional<Library> Library::preloaded_with(const std::string& symbol) {
  void* address = dlsym(RTLD_DEFAULT, symbol.c_str());
  return address == nullptr ? std::nullopt : std::optional(Library(library_with(address), Binding::as_linked));
}

std::string Library::path() const {
  link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &loaded);
  return loaded->l_name;
}

void* Library::address_of(const std::string& symbol) const {
  return dlsym(binding_ == Binding::as_linked ? RTLD_DEFAULT : handle_, symbol.c_str());
}

std::string library_with(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 && place.dli_fname != nullptr ? place.dli_fname : "";
}

Names library_folders() {
  Names folders = list_in_variable(kLibraryPathVariable);
  std::error_code unreadable;
  for (const auto& list : fs::directory_iterator("/etc/ld.so.conf.d", unreadable)) {
    std::ifstream lines(list.path());
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('/')) folders.push_back(line);
    }
  }
  for (const auto& entry : fs::directory_iterator("/usr/lib", unreadable)) {
    if (entry.path().filename().string().find("-linux-") != std::string::npos) folders.push_back(entry.path());
  }
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/lib64", "/usr/lib", "/usr/lib32"});
  return folders;
}

}  // namespace whydiff
