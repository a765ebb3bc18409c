#pragma once

#include "soak/trial.h"

/// What a trial shows. A finding's `request` is always set.
namespace whydiff {

/// "6th".
std::string ordinal(std::int64_t number);

/// What retries revealed about the fault of a stream in which requests overlapped.
struct Hints {
  /// Another stream gave old outputs where no request could be mistaken for another.
  bool is_stale = false;
  /// The request at which a stream of one at a time died in the same way.
  std::optional<std::int64_t> fatal_request;
};

/// Stale, swapped, corrupt and unwritten outputs.
std::vector<Finding> wrong_outputs(const Trial& trial, std::span<const Workload> workloads, const Hints& hints);

/// Whether every foreign output of the trial is one and the same.
bool is_frozen(const Trial& trial);

/// What ended the stream early: a crash, a hang, an exception or a limit.
std::optional<Finding> stoppage(const Trial& trial, const Spec& target, const Hints& hints);

/// Memory, descriptors or threads that grew steadily to the end of the stream.
std::optional<Finding> leak(const Trial& trial);

/// The length of a stream that would tell whether growth in this one is a leak. Nothing if there was none.
std::optional<std::int64_t> requests_to_confirm_leak(const Trial& trial);

}  // namespace whydiff
