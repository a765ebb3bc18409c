#pragma once

#include <stdexcept>
#include <string>
#include "core/cause.h"
#include "core/text.h"

namespace whydiff {

/// A worker died, stalled or left without a word. The diagnosis turns this into a finding.
class WorkerFailure : public std::runtime_error {
 public:
  WorkerFailure(Cause what_happened, const std::string& summary, Names last_lines)
      : std::runtime_error(summary), cause(what_happened), log(std::move(last_lines)) {}

  Cause cause;
  /// The end of what it printed.
  Names log;
};

}  // namespace whydiff
