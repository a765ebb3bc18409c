#pragma once

#include <map>

#include "runtime/session.h"

namespace whydiff {

/// A Python runner. An exception from its `infer` on the untouched model is a WorkerFailure. Any other is an Error,
/// and so is answering an edited model with only the original's outputs.
std::unique_ptr<Session> open_runner_session(const Spec& spec, double timeout);

/// Takes what a runner says of itself from its worker's reply. What it leaves out stays as it was.
void read_runner_identity(const std::map<std::string, std::string>& facts, const Spec& spec, Identity& identity);

/// In an error's message, the lines after this are a runner's traceback. No other line break is meant as one.
constexpr std::string_view kTracebackFollows = "\nThe runner's exception:\n";

/// The failure for an exception from a runner's call, whose log is the traceback. `doing` completes "while ...".
WorkerFailure runner_exception(const std::string& traceback, const std::string& doing);
/// The two parts of what the worker says about it.
std::pair<std::string, Names> exception_and_traceback(const std::string& words);

}  // namespace whydiff
