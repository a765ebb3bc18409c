#include "platform/folders.h"

#include <chrono>
#include <thread>

#include "platform/system.h"
#include "platform/windows/api.h"

namespace whydiff {
namespace fs = std::filesystem;
using namespace windows;

std::error_code list_folder(const std::string& folder, const std::function<void(std::string, bool)>& visit) {
  WIN32_FIND_DATAW item{};
  HANDLE search = FindFirstFileExW((fs::path(wide(folder)) / "*").c_str(), FindExInfoBasic, &item,
                                   FindExSearchNameMatch, nullptr, FIND_FIRST_EX_LARGE_FETCH);
  if (search == INVALID_HANDLE_VALUE) return last_error();
  const std::unique_ptr<void, decltype(&FindClose)> owner(search, FindClose);
  do {
    visit(narrow(item.cFileName),
          (item.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) == 0);
  } while (FindNextFileW(search, &item) != 0);
  return {};
}

std::error_code obstacle_to_writing(const std::string& folder) {
  const Handle handle(CreateFileW(wide(folder).c_str(), FILE_ADD_FILE,
                                  FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr));
  if (handle.get() == INVALID_HANDLE_VALUE) return last_error();
  const bool is_folder = (GetFileAttributesW(wide(folder).c_str()) & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return is_folder ? std::error_code() : make_error_code(std::errc::not_a_directory);
}

fs::path absolute_path(const fs::path& path) {
  const auto whole = [&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); };
  return wide(without_prefix(text_from(whole)));
}

// Windows itself drops `..` before it looks at any link.
fs::path normal_path(const fs::path& path) { return absolute_path(path); }

fs::path resolved_path(const std::string& path) {
  fs::path place = absolute_path(wide(path));
  if (!place.has_filename()) place = place.parent_path();
  const Handle handle(CreateFileW(place.c_str(), 0, 0, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
  if (const std::string found = path_of(handle.get()); !found.empty()) return wide(found);
  // Above a share there is only its server.
  const bool is_share = place.native().starts_with(LR"(\\)") && std::distance(place.begin(), place.end()) <= 3;
  return is_share || !place.has_relative_path()
             ? place
             : resolved_path(narrow(place.parent_path().native())) / place.filename();
}

bool is_pipe_or_device(const std::string& path) {
  // NUL and CON are made whole as \\.\NUL and \\.\CON. Opening a pipe to ask would use up its reader's one connection.
  const std::string name = lower_case(narrow(absolute_path(wide(path)).native()));
  return name == R"(\\.\nul)" || name == R"(\\.\con)" || name.starts_with(R"(\\.\pipe\)");
}

std::error_code move_onto(const fs::path& source, const fs::path& destination) {
  // Only an empty one can be removed.
  if (fs::is_directory(source)) RemoveDirectoryW(destination.c_str());
  // A virus scanner or an indexer holds a new file for a moment.
  constexpr int kTries = 20;
  for (int tries = 1; MoveFileExW(source.c_str(), destination.c_str(), MOVEFILE_REPLACE_EXISTING) == 0; ++tries) {
    const std::error_code error = last_error();
    if (tries == kTries || (error.value() != ERROR_ACCESS_DENIED && error.value() != ERROR_SHARING_VIOLATION))
      return error;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return {};
}

void add_name(const fs::path& file, const fs::path& name) {
  // A symbolic link needs a privilege, and a hard one the same disk.
  if (CreateHardLinkW(name.c_str(), file.c_str(), nullptr) == 0) fs::copy_file(file, name);
}

const char* const kTemporaryVariable = "TMP";

Names temporary_folders() {
  const std::string folder = text_from([](wchar_t* text, DWORD size) { return GetTempPathW(size, text); });
  return {narrow(fs::path(wide(folder)).parent_path().native())};
}

}  // namespace whydiff
