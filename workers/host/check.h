#pragma once

#include "host/host.h"
#include "host/ledger.h"

/// Telling whether an output is the expected one.
namespace whydiff::worker {

/// Whether `got` is that very result. Its type may differ.
bool is_same(const HostTensor& expected, const HostTensor& got, const ledger::Allowance& allowance);
bool is_rounding(const HostTensor& expected, const HostTensor& got, const ledger::Allowance& allowance);

void poison(const HostTensor& tensor);
bool is_poisoned(const HostTensor& tensor);
/// Whether a wrong output has one value throughout, or in a long tail, where the expected one has many.
bool looks_unwritten(const HostTensor& expected, const HostTensor& got);

}  // namespace whydiff::worker
