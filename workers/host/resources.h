#pragma once

#include "host/ledger.h"

namespace whydiff::worker {

/// Takes a reading whenever one is due. When the ledger is full, every other one goes and the interval doubles.
void take_reading(ledger::Ledger& ledger);

/// Frees all but the end of what this process has printed, which is held in memory.
void trim_log();

}  // namespace whydiff::worker
