#pragma once

#include "causes/replayed_side.h"

// How `compare --model` gets inside control flow, and past random operators.

namespace whydiff {

struct DumpedRun {
  WrongSide which = WrongSide::target;
  Recording tensors;
};

/// The truth's model, flattened. A node stays whole if a run took another course there, or its inputs call for one.
Model opened_for(const Truth& truth, const std::vector<DumpedRun>& runs, const Options& options, Facts& notes);

/// The recorded results of the random nodes, where nothing that is unrecorded hides behind them.
Recording draws_in(const Recording& recording, const Truth& truth);

/// Adds a finding for each random node that cannot have given the results which the run recorded.
void check_draws(const DumpedRun& run, bool is_coarse, const Truth& truth, std::vector<Finding>& findings);

/// Takes what follows from `draws`, on which the truth was computed, for settled.
void settle_draws(const Recording& draws, const Recording& reference, Truth& truth, Facts& notes);

}  // namespace whydiff
