#pragma once

#include "commands/soak/trial.h"

/// What a trial shows. A finding's `request` is always set.
namespace whydiff {

/// What retries revealed about a stream's fault.
struct Hints {
  /// Another stream gave old outputs where no request could be mistaken for another.
  bool is_stale = false;
  /// The request at which a stream of one at a time died in the same way.
  std::optional<std::int64_t> fatal_request;
  /// Other streams could create more requests, or fewer, than the one that was refused another.
  bool has_no_limit = false;
};

/// Stale, swapped, corrupt and unwritten outputs.
std::vector<Finding> wrong_outputs(const StreamTrial& trial, std::span<const Workload> workloads, const Hints& hints);

/// Whether every foreign output of the trial is one and the same.
bool is_frozen(const StreamTrial& trial);

/// What ended the stream early: a crash, a hang, an exception or a limit.
std::optional<Finding> stoppage(const StreamTrial& trial, const Spec& target, const Hints& hints);

/// Adds what went wrong in a model's baseline, once the report has the streams' findings. `first` is the first stream.
void add_baseline_trouble(const Workload& workload, const StreamTrial& first, Report& report);

/// Adds what no stream could have shown of this model.
void add_blind_spots(const Workload& workload, Report& report);

/// Memory, descriptors or threads that grew steadily to the end of the stream.
std::optional<soak_facts::Leak> leak(const StreamTrial& trial);
Finding leak_finding(const soak_facts::Leak& leak);

/// Whether anything grew steadily to the end of the stream, by enough to be worth a longer one.
bool is_still_growing(const StreamTrial& trial);

/// The length of a stream that would tell whether growth in this one is a leak. Nothing if there was none.
std::optional<std::int64_t> requests_to_confirm_leak(const StreamTrial& trial);

}  // namespace whydiff
