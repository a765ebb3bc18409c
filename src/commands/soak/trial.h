#pragma once

#include <span>

#include "commands/soak/workload.h"

namespace whydiff {

/// What one stream of requests did, in a process of its own.
struct StreamTrial {
  std::unique_ptr<ledger::Ledger> ledger;
  /// The ledger's, in the order of their requests.
  std::vector<ledger::Fault> faults;
  /// The wrong values of the first of each flaw, by request.
  std::map<std::int64_t, Tensor> exhibits;
  /// Set if the worker died or stalled.
  std::optional<WorkerFailure> failure;
  /// The message that goes with the ledger's refusal.
  std::string refusal;
  bool has_requests = true;
  /// Where the last model ran at the end.
  Identity identity;
  /// With starting the process and loading the models.
  double seconds = 0;

  /// The requests that never ended, in order.
  std::vector<ledger::Slot> in_flight() const;
  /// The sample of a request, if it is recent enough to be remembered.
  std::optional<int> sample_of(std::int64_t request) const;
};

/// If the plan has no `requests`, it gets the default for the target. `timeout` is for each call apart from the
/// stream's. Throws Error if a model cannot be loaded.
StreamTrial run_trial(std::span<const Workload> workloads, const Spec& target, ledger::Plan plan, double timeout,
                      const std::string& stage);

}  // namespace whydiff
