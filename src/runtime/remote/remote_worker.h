#pragma once

#include "runtime/worker.h"

namespace whydiff {

/// A worker behind the SPEC's `via=`. What goes wrong on the way to it is a LinkError.
std::unique_ptr<Worker> start_remote_worker(const Spec& spec, WorkerHeap heap, double timeout);

}  // namespace whydiff
