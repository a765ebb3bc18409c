#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "platform/interrupt.h"

namespace whydiff {

/// Whether standard output is a terminal that takes colour, and NO_COLOR is not set.
bool wants_colour();

/// Shows progress on standard error during its life, if that is a terminal, and leaves no trace.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

 private:
  void show(std::string_view text);

  std::chrono::steady_clock::time_point next_update_;
  std::string stage_;
  std::int64_t total_ = 0;
  std::int64_t done_at_start_ = 0;
  std::chrono::steady_clock::time_point stage_start_;
  std::size_t shown_ = 0;
  OnInterrupt on_interrupt_;
};

}  // namespace whydiff
