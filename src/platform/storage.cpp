#include "platform/storage.h"

#include <algorithm>
#include <filesystem>

#include "platform/folders.h"

namespace whydiff {
namespace {

thread_local std::vector<PlatformFact> troubles;

std::string reason_for(std::error_code code) {
  const bool is_full = code == std::errc::no_space_on_device || code == std::errc::file_too_large ||
                       lower_case(code.message()).find("quota") != std::string::npos;
  return fmt::format("{}. {}", code.message(), is_full ? "Make room, or choose another disk." : "Check the path.");
}

/// What a file of this size would meet there.
std::error_code obstacle_in(const std::string& folder, std::int64_t bytes) {
  std::error_code error = obstacle_to_writing(folder);
  if (error) return error;
  const std::uintmax_t room = std::filesystem::space(folder, error).available;
  return !error && room <= static_cast<std::uintmax_t>(bytes) ? make_error_code(std::errc::no_space_on_device) : error;
}

}  // namespace

WriteError::WriteError(std::string_view file, std::error_code code)
    : Error("cannot write {}: {}", file, reason_for(code)), code_(code) {}

std::string WriteError::reason() const { return reason_for(code_); }

std::string temporary_folder(std::int64_t bytes) {
  const Names folders = temporary_folders();
  const std::string& chosen = folders.front();
  const std::error_code code = obstacle_in(chosen, bytes);
  if (!code) return chosen;
  for (const std::string& other : folders) {
    if (obstacle_in(other, bytes)) continue;
    note_storage_trouble(platform_facts::TemporaryFolderUnusable{chosen, code.message(), other});
    return other;
  }
  note_storage_trouble(platform_facts::TemporaryFolderUnusable{chosen, code.message()});
  throw WriteError(fmt::format("in {} ({})", chosen, kTemporaryVariable), code);
}

std::string temporary_label(const std::string& folder) {
  return fmt::format("a temporary file in {} ({} chooses the folder)", folder, kTemporaryVariable);
}

void note_storage_trouble(PlatformFact note) {
  if (std::ranges::count(troubles, note) == 0) troubles.push_back(std::move(note));
}

void add_storage_notes(Facts& notes) {
  notes.insert(notes.end(), troubles.begin(), troubles.end());
  troubles.clear();
}

}  // namespace whydiff
