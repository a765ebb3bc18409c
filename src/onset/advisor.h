#pragma once

#include "findings/report.h"
#include "onset/measured_rows.h"

namespace whydiff {

/// Gives a report its findings about the rows, and each side its arithmetic. The sides' precisions must be set.
void judge_rows(const MeasuredRows& measured, Report& report);

}  // namespace whydiff
