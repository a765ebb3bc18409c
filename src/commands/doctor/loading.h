#pragma once

#include <string>

#include "findings/probe_failure.h"

namespace whydiff {

/// `message` is the system's, which may say "No such file" for a library of another architecture too, so the file is
/// read.
LoadProblem explain_load_failure(const std::string& library, const std::string& message);

}  // namespace whydiff
