#pragma once

#include <vector>

#include "replay/habits.h"

namespace whydiff {

class Replayer;

/// Adds the fewest habits that explain the surprises among a side's checks. Each must leave its own trace in the
/// errors, and like steps must share it. True if any was added.
bool fit_habits(const Replayer& replayer, const std::vector<Check>& checks, Habits& habits);

}  // namespace whydiff
