#include "platform/output.h"

#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

#include "platform/folders.h"
#include "platform/guard.h"
#include "platform/storage.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// Follows links, so that a link is written through and not replaced.
std::string resolved(const std::string& destination) {
  const fs::path path = resolved_path(destination);
  if (obstacle_to_writing(path.parent_path().string())) {
    throw Error("cannot write {}: the folder {} is missing or read-only. Create it, or choose another path.",
                destination, path.parent_path().string());
  }
  return path.string();
}

void move_members(const fs::path& from, const fs::path& to, const std::string& destination) {
  const std::vector<fs::path> members(fs::directory_iterator(from), {});
  for (const fs::path& member : members) require_replaceable(resolved_path((to / member.filename()).string()));
  for (const fs::path& member : members) {
    const std::error_code error = move_onto(member, to / member.filename());
    if (error) throw Error("cannot write {}: {}. Choose another path.", destination, error.message());
  }
}

}  // namespace

StagedOutput::StagedOutput(const std::string& destination)
    : destination_(resolved(destination)),
      staging_(
          fs::path(destination_).replace_filename(fmt::format(".whydiff-{:08x}", std::random_device()())).string()),
      on_interrupt_([this] { discard(); }) {}

StagedOutput::~StagedOutput() { discard(); }

void StagedOutput::discard() const {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

File StagedOutput::create_file() {
  const auto lock = hold_off_interrupts();
  return File::create(staging_);
}

File StagedOutput::create_member(const std::string& name) {
  const auto lock = hold_off_interrupts();
  const fs::path path = fs::path(staging_) / name;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) throw WriteError(destination_, error);
  return File::create(path.string());
}

void StagedOutput::commit() {
  const auto lock = hold_off_interrupts();
  std::error_code error;
  // Replacing the working folder would leave the user's shell in one that is gone.
  if (fs::equivalent(destination_, ".", error) && fs::is_directory(staging_))
    return move_members(staging_, destination_, destination_);
  require_replaceable(destination_);
  error = move_onto(staging_, destination_);
  if (error) throw Error("cannot write {}: {}. Choose another path.", destination_, error.message());
}

void StagedOutput::commit_members() {
  const auto lock = hold_off_interrupts();
  move_members(staging_, fs::path(destination_).parent_path(), destination_);
}

void require_unused(const std::string& folder) {
  std::error_code error;
  if (fs::exists(folder, error) && !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw Error("{} already exists and is not an empty folder. Remove it, or choose another path.", folder);
  }
}

void write_file(const std::string& path, std::string_view content) {
  if (is_pipe_or_device(path)) {
    if (!(std::ofstream(fs::path(path), std::ios::binary) << content << std::flush))
      throw WriteError(path, {errno, std::generic_category()});
    return;
  }
  StagedOutput output(path);
  try {
    output.create_file().write(0, content.data(), content.size());
  } catch (const WriteError& error) {
    // The hidden file's name would mean nothing to the user.
    throw Error("cannot write {}: {}", path, error.reason());
  }
  output.commit();
}

}  // namespace whydiff
