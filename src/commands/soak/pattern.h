#pragma once

#include "commands/soak/trial.h"

/// What a set of wrong outputs have in common.
namespace whydiff {

/// LedgerFaults of one model, in order. There is at least one.
using LedgerFaults = std::vector<ledger::Fault>;

soak_facts::WrongRequests which_requests(const LedgerFaults& faults, const StreamTrial& trial, std::size_t model_count);

/// Sets what foreign outputs are, and whose the first is.
void describe_source(const LedgerFaults& faults, std::span<const Workload> workloads,
                     soak_facts::WrongOutputs& outputs);

/// Adds how a fault's values differ from the right ones, if they were kept.
void describe_values(const ledger::Fault& fault, const StreamTrial& trial, const Workload& workload, Finding& finding);

}  // namespace whydiff
