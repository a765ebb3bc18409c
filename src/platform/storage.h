#pragma once

#include <cstdint>
#include <string>

#include "core/error.h"
#include "core/text.h"
#include "platform/facts.h"

// Disks that are full or missing.
namespace whydiff {

/// The system refused to make or write a file. That says nothing about the model or the device.
class WriteError : public Error {
 public:
  /// `code` is the system's `errno`.
  WriteError(std::string_view file, int code);

  /// The system's words, and the remedy.
  std::string reason() const;

 private:
  int code_;
};

/// The first of TMPDIR, /tmp and /var/tmp that can take a file of this size. Throws WriteError if none can.
std::string temporary_folder(std::int64_t bytes);

/// Keeps a note about temporary files for the report that this thread is working on.
void note_storage_trouble(PlatformFact note);
/// Moves those to a report's notes.
void add_storage_notes(Facts& notes);

}  // namespace whydiff
