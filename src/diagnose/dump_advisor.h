#pragma once

#include "align/rules.h"
#include "core/report.h"
#include "diagnose/options.h"

namespace whydiff {

/// Diagnoses two dumps without their model, from the order of their tensors. Notes name up to `shown` tensors each.
Report advise(const Described& reference, const Described& target, const Options& options, std::size_t shown);

}  // namespace whydiff
