#pragma once

#include <memory>

#include "command.h"

namespace whydiff {

struct Arguments {
  /// Null if the help or the version was asked for, and has been printed.
  std::unique_ptr<Command> command;
  std::unique_ptr<Settings> settings = std::make_unique<Settings>();
};

/// Throws Error on a bad command line.
Arguments parse_arguments(const Names& words);

/// Whether it has `--json -`, which holds even for an error in the rest of it.
bool wants_json_output(const Names& words);

}  // namespace whydiff
