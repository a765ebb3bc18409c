#pragma once

#include <string>
#include <string_view>

#include "platform/file.h"
#include "platform/interrupt.h"

namespace whydiff {

/// A file or folder that is written under a hidden name beside its destination, and appears whole or not at all.
class StagedOutput {
 public:
  explicit StagedOutput(const std::string& destination);
  ~StagedOutput();

  /// Makes the output a file.
  File create_file();
  /// Makes the output a folder, and creates a file in it.
  File create_member(const std::string& name);
  /// Replaces a file or an empty folder at the destination.
  void commit();
  /// Moves the folder's files beside the destination instead, for a file that comes with others.
  void commit_members();

 private:
  void discard() const;

  std::string destination_;
  std::string staging_;
  OnInterrupt on_interrupt_;
};

/// Throws if something other than an empty folder is there.
void require_unused(const std::string& folder);

/// Writes a whole file. A pipe or device, such as /dev/stdout, is written in place.
void write_file(const std::string& path, std::string_view content);

}  // namespace whydiff
