#include "platform/scratch_folder.h"

#include <fmt/core.h>

#include <random>

#include "platform/folders.h"
#include "platform/storage.h"

namespace whydiff {
namespace fs = std::filesystem;

std::string unique_name() {
  std::random_device random;
  return fmt::format("whydiff-{:08x}{:08x}", random(), random());
}

ScratchFolder::ScratchFolder(std::int64_t bytes) : on_interrupt_([this] { remove(); }) {
  const auto lock = hold_off_interrupts();
  std::error_code error;
  const fs::path folder = absolute_path(temporary_folder(bytes)) / unique_name();
  if (!fs::create_directory(folder, error)) throw WriteError(folder.string(), error);
  path_ = folder;
  fs::permissions(folder, fs::perms::owner_all, error);
}

ScratchFolder::~ScratchFolder() { remove(); }

void ScratchFolder::remove() const {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace whydiff
