#include "platform/folders.h"

#include <dirent.h>
#include <unistd.h>

#include <memory>

#include "platform/system.h"

namespace whydiff {
namespace fs = std::filesystem;

std::error_code list_folder(const std::string& folder, const std::function<void(std::string, bool)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) return last_error();
  while (const dirent* item = readdir(stream.get())) visit(item->d_name, item->d_type == DT_REG);
  return {};
}

std::error_code obstacle_to_writing(const std::string& folder) {
  return access((folder + "/").c_str(), W_OK | X_OK) == 0 ? std::error_code() : last_error();
}

fs::path absolute_path(const fs::path& path) { return fs::absolute(path); }

fs::path normal_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

fs::path resolved_path(const std::string& path) {
  // Linux's own limit.
  constexpr int kMostLinks = 40;
  fs::path place = fs::absolute(path);
  std::error_code unreadable;
  for (int links = 0; links < kMostLinks && fs::is_symlink(place, unreadable); ++links) {
    place = place.parent_path() / fs::read_symlink(place);
  }
  const fs::path canonical = fs::weakly_canonical(place, unreadable);
  if (!unreadable) place = canonical;
  return place.has_filename() ? place : place.parent_path();
}

bool is_pipe_or_device(const std::string& path) {
  std::error_code absent;
  return fs::is_other(path, absent);
}

std::error_code move_onto(const fs::path& source, const fs::path& destination) {
  std::error_code error;
  fs::rename(source, destination, error);
  return error;
}

void add_name(const fs::path& file, const fs::path& name) { fs::create_symlink(fs::absolute(file), name); }

const char* const kTemporaryVariable = "TMPDIR";

Names temporary_folders() {
  const std::string chosen = environment_variable(kTemporaryVariable);
  return {chosen.empty() ? "/tmp" : chosen, "/tmp", "/var/tmp"};
}

}  // namespace whydiff
