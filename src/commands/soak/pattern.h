#pragma once

#include "commands/soak/trial.h"

/// What a set of wrong outputs have in common.
namespace whydiff {

/// Faults of one model, in order. There is at least one.
using Faults = std::vector<ledger::Fault>;

soak_facts::WrongRequests which_requests(const Faults& faults, const Trial& trial, std::size_t model_count);

/// Sets what foreign outputs are, and whose the first is.
void describe_source(const Faults& faults, std::span<const Workload> workloads, soak_facts::WrongOutputs& outputs);

/// Adds how a fault's values differ from the right ones, if they were kept.
void describe_values(const ledger::Fault& fault, const Trial& trial, const Workload& workload, Finding& finding);

}  // namespace whydiff
