#pragma once

#include <cstdint>
#include <string>
#include <system_error>

#include "core/error.h"
#include "core/text.h"
#include "platform/facts.h"

// Disks that are full or missing.
namespace whydiff {

/// The system refused to make or write a file. That says nothing about the model or the device.
class WriteError : public Error {
 public:
  WriteError(std::string_view file, std::error_code code);

  /// The system's words, and the remedy.
  std::string reason() const;

 private:
  std::error_code code_;
};

/// The first of `temporary_folders` that can take a file of this size. Throws WriteError if none can.
std::string temporary_folder(std::int64_t bytes);
/// How messages name a nameless file there.
std::string temporary_label(const std::string& folder);

/// Keeps a note about temporary files for the report that this thread is working on.
void note_storage_trouble(PlatformFact note);
/// Moves those to a report's notes.
void add_storage_notes(Facts& notes);

}  // namespace whydiff
