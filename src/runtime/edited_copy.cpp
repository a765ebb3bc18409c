#include "runtime/edited_copy.h"

#include <filesystem>
#include <random>

#include "platform/storage.h"

namespace whydiff {
namespace fs = std::filesystem;

EditedCopy::EditedCopy(const File& content, const std::string& extension, const std::string& beside)
    : on_interrupt_([this] { remove(); }) {
  // Runtimes cache what they compile by a model's name, so no name is used twice.
  std::random_device random;
  const std::string name = fmt::format("whydiff-{:08x}{:08x}", random(), random());
  const auto lock = hold_off_interrupts();
  if (beside.empty()) {
    std::error_code error;
    const fs::path folder = fs::absolute(temporary_folder(content.size())) / name;
    if (!fs::create_directory(folder, error)) throw WriteError(folder.string(), error.value());
    owned_ = folder;
    fs::permissions(folder, fs::perms::owner_all, error);
    path_ = folder / (name + extension);
  } else {
    owned_ = path_ = fs::absolute(beside).parent_path() / ("." + name + extension);
  }
  try {
    File::create(path_).write(0, content.map(0, content.size()).get(), content.size());
  } catch (...) {
    remove();
    throw;
  }
}

EditedCopy::~EditedCopy() { remove(); }

void EditedCopy::remove() const {
  std::error_code ignored;
  if (!owned_.empty()) fs::remove_all(owned_, ignored);
}

}  // namespace whydiff
