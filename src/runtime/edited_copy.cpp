#include "runtime/edited_copy.h"
#include "platform/folders.h"

#include <filesystem>

namespace whydiff {
namespace fs = std::filesystem;

EditedCopy::EditedCopy(const File& content, const std::string& extension, const std::string& beside)
    : on_interrupt_([this] { remove(); }) {
  // Runtimes cache what they compile by a model's name, so no name is used twice.
  const std::string name = unique_name() + extension;
  const auto lock = hold_off_interrupts();
  path_ = (beside.empty() ? folder_.emplace(content.size()).path() / name
                          : absolute_path(beside).parent_path() / ("." + name))
              .string();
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
  if (!path_.empty()) fs::remove(path_, ignored);
}

}  // namespace whydiff
