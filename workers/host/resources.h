#pragma once

#include "host/ledger.h"

namespace whydiff::worker {

/// Takes a reading whenever one is due. When the ledger is full, every other one goes and the interval doubles.
void take_reading(ledger::Ledger& ledger);

}  // namespace whydiff::worker
