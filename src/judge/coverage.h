#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Tells the report what the replay had to allow for. With `list_operators`, it also counts the healthy operators and
/// lists those that were not checked, or only by ONNX Runtime.
void report_coverage(const ReplayedSide& replayed, bool list_operators, Report& report);

}  // namespace whydiff
