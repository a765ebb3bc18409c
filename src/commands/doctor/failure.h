#pragma once

#include <functional>
#include <optional>
#include <string>

#include "findings/finding.h"

namespace whydiff {

/// How a step of a probe went wrong.
struct Failure {
  /// `driver_error` for any refusal, else `crash`, `hang`, `silent_exit` or `wrong_result`.
  Cause cause = Cause::driver_error;
  std::string step;
  /// "clGetDeviceIDs returned CL_OUT_OF_HOST_MEMORY (-6)", or "died of SIGSEGV (...) while listing devices".
  std::string message;
  /// The status that the call returned, if that is what happened.
  std::optional<std::int64_t> code;
  /// What the driver or its compiler printed.
  Names log;
  std::vector<Difference> examples;

  bool ended_worker() const { return cause == Cause::crash || cause == Cause::hang || cause == Cause::silent_exit; }
};

/// Runs one step, and turns a refusal or a worker's end into a result.
std::optional<Failure> attempt(const std::string& step, const std::function<void()>& action);

/// A finding with everything but its advice. `subject` starts the summary.
Finding finding_for(const Failure& failure, const std::string& layer, const std::string& subject,
                    const std::string& library);

/// The first few lines that say something.
Names quoted_lines(const std::string& text);

/// The variable's value, or "".
std::string environment_variable(const char* name);

}  // namespace whydiff
