#pragma once

#include "align/pairing.h"
#include "align/rules.h"
#include "core/report.h"
#include "diagnose/options.h"

namespace whydiff {

/// Measures each pair into its row of the report, in a type and layout that both sides share, and leaves the pairs'
/// entries so. Notes what that took. Gives the messages about tensors that could not be read.
Names measure_pairs(Pairing& pairing, const Described& reference, const Described& target, const Options& options,
                    std::size_t shown, Report& report);

}  // namespace whydiff
