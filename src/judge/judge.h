#pragma once

#include "causes/replayed_side.h"
#include "trace/spill.h"

namespace whydiff {

/// A side and the truth of the model that it ran.
struct Party {
  Side& side;
  Truth& truth;
  /// The first tensor that made-up inputs spoil, if any.
  std::optional<std::string> outside_domain;
};

/// Judges both sides by exact, and completes the report. Findings that it already holds are kept; one of
/// `input-mismatch` means that the outputs' difference needs no other explanation.
void judge(const Party& reference, const Party& target, const Options& options, Spill& spill, Report& report);

/// Cuts out the fault of the report's first finding, if the options ask for that.
void reproduce_first(const Party& reference, const Party& target, const Options& options, Report& report);

}  // namespace whydiff
