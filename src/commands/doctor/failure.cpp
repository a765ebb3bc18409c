#include "commands/doctor/failure.h"

#include "commands/doctor/thresholds.h"
#include "runtime/opencl_errors.h"
#include "runtime/session.h"

namespace whydiff {

std::optional<ProbeFailure> attempt(ProbeStep step, const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const WorkerFailure& failure) {
    return ProbeFailure{failure.cause, step, failure.what(), {}, failure.log};
  } catch (const OpenclError& error) {
    ProbeFailure failure{Cause::driver_error, step, error.what(), {}, quoted_lines(error.log)};
    if (error.code != 0) failure.code = error.code;
    return failure;
  } catch (const Error& error) {
    return ProbeFailure{Cause::driver_error, step, error.what()};
  }
}

Finding doctor_finding(Cause cause, DoctorFact fact, std::vector<Difference> examples) {
  return {.cause = cause, .examples = std::move(examples), .facts = {std::move(fact)}};
}

bool fails(const Finding& finding) { return verdict_of(finding.cause) == Verdict::fail; }

Names quoted_lines(const std::string& text) {
  Names lines;
  for (const std::string& line : split(text, '\n')) {
    if (lines.size() == kQuotedLines) break;
    if (line.find_first_not_of(" \t\r") != std::string::npos) lines.push_back(line.substr(0, kQuotedLineBytes));
  }
  return lines;
}

}  // namespace whydiff
