#pragma once

#include <string>

#include "findings/report.h"

// A pass is a claim: every operator is right, every output is good in every part, and enough was seen to say so.

namespace whydiff {

/// What a pass would need, and was not seen. The report names it as the evidence `missing`.
enum class Gap : std::uint8_t {
  /// The named device or provider ran none of the work.
  device,
  /// The work was not done in the precision that was asked for.
  precision,
  /// Tensors that decide are absent, unpaired or unreadable.
  tensors,
  /// Nothing says whether a ruined tensor is an output.
  outputs,
  /// A difference beyond rounding was not replayed.
  replay,
  /// No steady and independent answer to hold the target against.
  reference,
  /// The inputs cannot show what was asked.
  inputs,
  /// The run was too short, or the experiment that would settle it was not possible.
  experiment,
};

/// `summary` says what is missing, and `advice` how to get it.
Finding unmeasured_finding(Gap gap, const std::string& tensor, std::string summary, std::string advice);

/// Every command that judges results ends with this. It adds the gaps that the report's own facts show, withdraws
/// the claim of a pass if anything speaks against it, and puts failures first and gaps next. It may be called again.
void decide(Report& report);

}  // namespace whydiff
