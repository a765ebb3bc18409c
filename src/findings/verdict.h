#pragma once

#include <string>

#include "findings/report.h"

// A pass is a claim: every operator is right, every output is good in every part, and enough was seen to say so.

namespace whydiff {

/// The fact says what is missing, and its wording how to get it.
Finding unmeasured_finding(Gap gap, const std::string& tensor, Fact fact);

/// Every command that judges results ends with this. It adds the gaps that the report's own facts show, withdraws
/// the claim of a pass if anything speaks against it, and puts failures first and gaps next. It may be called again.
void decide(Report& report);

}  // namespace whydiff
