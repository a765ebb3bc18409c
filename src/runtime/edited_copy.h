#pragma once

#include <optional>
#include <string>

#include "platform/file.h"
#include "platform/interrupt.h"
#include "platform/scratch_folder.h"

namespace whydiff {

/// An edited copy of a model, for a runtime that takes only a path. It goes with this object, or on an interrupt.
class EditedCopy {
 public:
  /// The copy gets a name of its own and this extension. It lies in a new temporary folder, which goes with whatever a
  /// runtime left in it; or, if `beside` is a file, next to that, where its external weights are.
  EditedCopy(const File& content, const std::string& extension, const std::string& beside = "");
  ~EditedCopy();

  const std::string& path() const { return path_; }

 private:
  void remove() const;

  std::optional<ScratchFolder> folder_;
  std::string path_;
  OnInterrupt on_interrupt_;
};

}  // namespace whydiff
