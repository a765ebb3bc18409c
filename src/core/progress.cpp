#include "core/progress.h"

#include <mutex>

namespace whydiff {
namespace {

std::mutex listener_mutex;
ProgressListener current_listener;

}  // namespace

void listen_to_progress(ProgressListener listener) {
  const std::lock_guard lock(listener_mutex);
  current_listener = std::move(listener);
}

void report_progress(std::string_view stage, std::int64_t done, std::int64_t total) {
  const std::lock_guard lock(listener_mutex);
  if (current_listener) current_listener(stage, done, total);
}

}  // namespace whydiff
