#include "host/resources.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace whydiff::worker {
namespace {

constexpr off_t kLogKept = 1 << 16;

std::int64_t entries_in(const char* folder) {
  std::error_code unreadable;
  return std::distance(std::filesystem::directory_iterator(folder, unreadable), {});
}

ledger::Reading reading_now(std::int64_t finished) {
  // In pages: size, resident, shared, text, library, data.
  std::array<std::int64_t, 6> pages{};
  std::ifstream file("/proc/self/statm");
  for (std::int64_t& count : pages) file >> count;
  const std::int64_t page = getpagesize();
  return {finished, pages[1] * page, pages[5] * page, entries_in("/proc/self/fd"), entries_in("/proc/self/task")};
}

}  // namespace

void take_reading(ledger::Ledger& ledger) {
  auto& readings = ledger.readings;
  if (ledger.reading_count == ledger::kMostReadings) {
    ledger.reading_count /= 2;
    for (int i = 0; i < ledger.reading_count; ++i) readings[i] = readings[2 * i + 1];
  }
  if (ledger.reading_count > 0 && ledger.finished % readings[0].finished != 0) return;
  readings[ledger.reading_count] = reading_now(ledger.finished);
  ++ledger.reading_count;
}

void trim_log() {
  const off_t surplus = lseek(STDERR_FILENO, 0, SEEK_CUR) - kLogKept;
  if (surplus > 0) fallocate(STDERR_FILENO, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, surplus);
}

}  // namespace whydiff::worker
