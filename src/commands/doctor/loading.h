#pragma once

#include <string>

#include "findings/finding.h"

namespace whydiff {

/// Why a library did not load.
struct LoadProblem {
  /// There is no such file, as opposed to one that cannot be used.
  bool is_absent = false;
  /// The file, if it was found.
  std::string path;
  /// Completes "The library ...".
  std::string reason;
  std::string remedy;
  Evidence evidence;
};

/// `message` is dlerror's, which says "No such file" for a library of another architecture too, so the file is read.
LoadProblem explain_load_failure(const std::string& library, const std::string& message);

}  // namespace whydiff
