#pragma once

#include "commands/soak/workload.h"

namespace whydiff {

/// Chooses the outputs to check, and sets each case's expected outputs to the reference's. Drops the derived cases that
/// the reference refuses. Throws WorkerFailure if its worker dies.
void take_reference(Workload& workload, Session& reference, const SoakRequest& request, const Options& options);

/// Runs the cases one at a time on the target. Its outputs become the expected ones where they agree with the
/// reference's, and its noise sets the tolerances. Cases whose outputs cannot be told apart are dropped.
/// Throws WorkerFailure only if the worker dies before its first inference.
void take_baseline(Workload& workload, const Spec& target, const Options& options, Identity& identity);

}  // namespace whydiff
