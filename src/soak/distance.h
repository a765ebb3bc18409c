#pragma once

#include "core/tensor.h"
#include "host/ledger.h"

namespace whydiff {

/// The largest difference; Inf if the shapes differ, or the places of NaN and Inf.
double distance(const Tensor& a, const Tensor& b);

/// Of the finite values; 0 if there are none.
double rms_of(const Tensor& tensor);

/// The positions at which `got` is no rounding of `expected`, which has as many elements.
std::vector<std::int64_t> places_beyond(const Tensor& expected, const Tensor& got, const ledger::Allowance& allowance);

}  // namespace whydiff
