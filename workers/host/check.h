#pragma once

#include "host/host.h"
#include "host/ledger.h"

/// Telling whether an output is the expected one.
namespace whydiff::worker {

/// An output's right values, and how far from them it may be.
struct Expectation {
  const HostTensor& values;
  std::span<const ledger::Limit> limits;
  ledger::Allowance allowance;
};

/// Whether `got` is that very result. Its type may differ.
bool is_same(const Expectation& expected, const HostTensor& got);
/// Whether another result is so near that `is_same` may take one for the other.
bool is_confusable(const Expectation& expected, const HostTensor& other);
bool is_rounding(const Expectation& expected, const HostTensor& got);

void poison(const HostTensor& tensor);
bool is_poisoned(const HostTensor& tensor);
/// Whether a wrong output has one value throughout, or in a long tail, where the expected one has many.
bool looks_unwritten(const Expectation& expected, const HostTensor& got);

}  // namespace whydiff::worker
