#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace whydiff {

/// Receives the current stage and how far it is; `total` is 0 if that is unknown.
using ProgressListener = std::function<void(std::string_view stage, std::int64_t done, std::int64_t total)>;

void listen_to_progress(ProgressListener listener);
/// Safe to call from several threads.
void report_progress(std::string_view stage, std::int64_t done = 0, std::int64_t total = 0);

}  // namespace whydiff
