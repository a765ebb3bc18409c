#pragma once

#include <optional>

#include "core/source.h"
#include "findings/finding.h"

namespace whydiff {

/// Names what happened in the tensor where an error starts, from its two sides alone: overflow, underflow, non-finite,
/// or else divergence. `precision` is the target's, if known, and `given` says that the user chose it.
/// Masks that `metrics` leaves out are left out here too. The facts are those of findings/facts/onset.h.
Finding classify_onset(const TensorReader& reference, const TensorReader& target, const Metrics& metrics,
                       std::optional<DType> precision, bool given);

/// Whether classify_onset found only a true Inf that the target stores as a finite value.
bool shows_saturation(const Finding& finding);

/// From the metrics alone: classify_onset gives this cause or one that is numbered later.
Cause first_possible_cause(const Metrics& metrics);

}  // namespace whydiff
