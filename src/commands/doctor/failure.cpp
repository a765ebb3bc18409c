#include "commands/doctor/failure.h"

#include <cstdlib>

#include "commands/doctor/thresholds.h"
#include "runtime/opencl_errors.h"
#include "runtime/session.h"

namespace whydiff {

std::optional<Failure> attempt(const std::string& step, const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const WorkerFailure& failure) {
    return Failure{failure.cause, step, failure.what(), {}, failure.log};
  } catch (const OpenclError& error) {
    Failure failure{Cause::driver_error, step, error.what(), {}, quoted_lines(error.log)};
    if (error.code != 0) failure.code = error.code;
    return failure;
  } catch (const Error& error) {
    return Failure{Cause::driver_error, step, error.what()};
  }
}

Finding finding_for(const Failure& failure, const std::string& layer, const std::string& subject,
                    const std::string& library) {
  Finding finding{failure.cause};
  finding.summary = as_sentence(fmt::format("{} fails at the step \"{}\": {}{}", subject, failure.step,
                                            failure.ended_worker() ? "it " : "", failure.message));
  finding.examples = failure.examples;
  finding.evidence = {{"layer", layer}, {"step", failure.step}, {"error", failure.message}};
  if (failure.code) finding.evidence.push_back({"code", *failure.code});
  if (!library.empty()) {
    finding.details.push_back("Library: " + library);
    finding.evidence.push_back({"library", library});
  }
  for (const std::string& line : failure.log) finding.details.push_back("It printed: " + line);
  if (!failure.log.empty()) finding.evidence.push_back({"log", failure.log});
  return finding;
}

Names quoted_lines(const std::string& text) {
  Names lines;
  for (const std::string& line : split(text, '\n')) {
    if (lines.size() == kQuotedLines) break;
    if (line.find_first_not_of(" \t\r") != std::string::npos) lines.push_back(line.substr(0, kQuotedLineBytes));
  }
  return lines;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace whydiff
