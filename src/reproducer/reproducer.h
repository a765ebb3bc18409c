#pragma once

#include "causes/replayed_side.h"

namespace whydiff {

/// Stages a reproducer of the report's first finding, which is about this side, for `commit_reproducer`.
/// If there is nothing to reproduce, or that fails, a note says why and the report stands.
void add_reproducer(const Truth& truth, const Side& side, const Options& options, Report& report);

}  // namespace whydiff
