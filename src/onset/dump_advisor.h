#pragma once

#include "align/rules.h"
#include "findings/options.h"
#include "findings/report.h"
#include "onset/paired_rows.h"

namespace whydiff {

/// By name, and as `--map` says.
Pairing pair_sides(const Described& reference, const Described& target);

struct AdviceRequest {
  /// How many tensors each note names.
  std::size_t shown = 0;
  /// Whether every tensor but the inputs is an output, unless the options name those.
  bool each_decides = false;
  /// Whether a pair may be given another layout or type in which it agrees.
  bool may_refit = true;
  /// For the pairs of `pair_sides`, if that was done elsewhere.
  std::optional<AsStored> measured;
};

/// Diagnoses two dumps without their model, from the order of their tensors.
Report advise(const Described& reference, const Described& target, const Options& options, AdviceRequest request);

}  // namespace whydiff
