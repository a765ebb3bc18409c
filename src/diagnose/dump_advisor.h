#pragma once

#include "align/rules.h"
#include "core/report.h"
#include "diagnose/options.h"
#include "diagnose/paired_rows.h"

namespace whydiff {

/// By name, and as `--map` says.
Pairing pair_sides(const Described& reference, const Described& target);

/// Diagnoses two dumps without their model, from the order of their tensors. Notes name up to `shown` tensors each.
/// `measured` is for the pairs of `pair_sides`, if that was done elsewhere.
Report advise(const Described& reference, const Described& target, const Options& options, std::size_t shown,
              std::optional<AsStored> measured = std::nullopt);

}  // namespace whydiff
