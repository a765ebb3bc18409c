#pragma once

#include "replay/replay.h"

namespace whydiff {

/// Seeks a legal habit of real devices that accounts for a tensor which plain arithmetic does not. Each is tested by
/// replaying with it. If one fits, `check` gets its reason, score and range events.
bool find_allowance(const Replayer& replayer, const Expectation& plain, const Assessment& assessment, Check& check);

}  // namespace whydiff
