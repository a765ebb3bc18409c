#include "host/resources.h"

#include "platform/system.h"

namespace whydiff::worker {

void take_reading(ledger::Ledger& ledger) {
  auto& readings = ledger.readings;
  if (ledger.reading_count == ledger::kMostReadings) {
    ledger.reading_count /= 2;
    for (int i = 0; i < ledger.reading_count; ++i) readings[i] = readings[2 * i + 1];
  }
  if (ledger.reading_count > 0 && ledger.finished % readings[0].finished != 0) return;
  const ProcessUsage usage = own_usage();
  readings[ledger.reading_count] = {ledger.finished, usage.resident_bytes, usage.allocated_bytes, usage.handles,
                                    usage.threads};
  ++ledger.reading_count;
}

}  // namespace whydiff::worker
