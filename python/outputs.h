#pragma once

#include <functional>

#include "commands.h"
#include "platform/guard.h"

namespace whydiff::python {

/// Adds the notes about storage, and makes the reproducer appear.
void complete(Report& report);

/// The files that one call writes, under the command line's rules: nothing that is read is replaced.
class Outputs {
 public:
  /// Throws, before any work, if a path is plainly an input or another output, or cannot be written.
  Outputs(const std::string& verb, const Arguments& arguments);

  /// Does the work, and ends it with an error once a file that would be replaced has been read.
  CommandResult guarded(const std::function<CommandResult()>& work, const std::function<bool()>& is_cancelled);

  /// A file that cannot be written is an error after a pass. It never hides another verdict, and is then a note.
  void deliver(Report& report);
  void deliver(Listing& listing);

 private:
  struct ReportFile {
    Output output;
    /// Nothing if the report has no such part.
    std::function<std::optional<std::string>(const Report&)> render;
  };

  /// So that an older pass does not stand for this call.
  void record_error(const std::string& message);

  std::string command_;
  Output json_;
  std::vector<ReportFile> files_;
  std::optional<Guard> guard_;
};

}  // namespace whydiff::python
