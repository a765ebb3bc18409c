#pragma once

#include <string>

#include "diagnose/commands.h"

namespace whydiff {

struct Arguments {
  /// Empty if the help or the version was asked for, and has been printed.
  std::string command;
  RunRequest run;
  CompareRequest compare;
  DumpRequest dump;
  std::string inspected;
  Options options;
  std::string json;
  bool verbose = false;
  int threads = 0;
};

/// Throws Error on a bad command line. `arguments.json` is set first, so that even this error can be reported there.
void parse_arguments(int argc, char** argv, Arguments& arguments);

}  // namespace whydiff
