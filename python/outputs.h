#pragma once

#include "commands.h"
#include "delivery/destinations.h"

namespace whydiff::python {

/// The files that one call writes.
class Outputs {
 public:
  /// Throws, before any work, if a path is plainly an input or another output, or cannot be written.
  Outputs(const std::string& verb, const Arguments& arguments);

  /// An error also goes into the JSON, so that an older pass does not stand for this call.
  CommandResult guarded(const std::function<CommandResult()>& work, const std::function<bool()>& is_cancelled);

  /// A file that cannot be written is an error after a pass. It never hides another verdict, and is then a note.
  void deliver(Report& report);
  void deliver(Listing& listing);

 private:
  std::string command_;
  Destinations destinations_;
};

}  // namespace whydiff::python
