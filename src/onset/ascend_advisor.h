#pragma once

#include "core/ascend_results.h"
#include "core/text.h"

namespace whydiff {

/// What Ascend's own advisor would answer, blind spots included. The rows are in the file's order.
AscendAdvice answer_as_ascend(const std::vector<AscendRow>& rows, const Names& input_nodes);

}  // namespace whydiff
