#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "platform/interrupt.h"

namespace whydiff {

/// A new temporary folder that only this user can enter. It goes, with whatever was left in it, with this object or on
/// an interrupt.
class ScratchFolder {
 public:
  /// Throws WriteError if no disk has room for this many bytes.
  explicit ScratchFolder(std::int64_t bytes);
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  void remove() const;

  std::filesystem::path path_;
  OnInterrupt on_interrupt_;
};

/// "whydiff-" and 64 random bits.
std::string unique_name();

}  // namespace whydiff
