#include "platform/storage.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace whydiff {
namespace {

thread_local std::vector<PlatformFact> troubles;

std::string reason_for(int code) {
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  return fmt::format("{}. {}", std::strerror(code), is_full ? "Make room, or choose another disk." : "Check the path.");
}

/// The `errno` that a file of this size would meet there, or 0.
int obstacle_in(const std::string& folder, std::int64_t bytes) {
  if (access((folder + "/").c_str(), W_OK | X_OK) != 0) return errno;
  std::error_code error;
  const std::uintmax_t room = std::filesystem::space(folder, error).available;
  return error ? error.value() : room <= static_cast<std::uintmax_t>(bytes) ? ENOSPC : 0;
}

}  // namespace

WriteError::WriteError(std::string_view file, int code)
    : Error("cannot write {}: {}", file, reason_for(code)), code_(code) {}

std::string WriteError::reason() const { return reason_for(code_); }

std::string temporary_folder(std::int64_t bytes) {
  const char* variable = std::getenv("TMPDIR");
  std::string chosen = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  const int code = obstacle_in(chosen, bytes);
  if (code == 0) return chosen;
  for (const char* other : {"/tmp", "/var/tmp"}) {
    if (obstacle_in(other, bytes) != 0) continue;
    note_storage_trouble(platform_facts::TemporaryFolderUnusable{chosen, std::strerror(code), other});
    return other;
  }
  note_storage_trouble(platform_facts::TemporaryFolderUnusable{chosen, std::strerror(code)});
  throw WriteError(fmt::format("in {} (TMPDIR)", chosen), code);
}

void note_storage_trouble(PlatformFact note) {
  if (std::ranges::count(troubles, note) == 0) troubles.push_back(std::move(note));
}

void add_storage_notes(Facts& notes) {
  notes.insert(notes.end(), troubles.begin(), troubles.end());
  troubles.clear();
}

}  // namespace whydiff
