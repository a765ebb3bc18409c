#include "terminal.h"

#include <fmt/core.h>

#include <cmath>
#include <iostream>
#include <tuple>

#include "core/progress.h"
#include "platform/system.h"
#include "render/page.h"

namespace whydiff {
namespace {

constexpr std::chrono::milliseconds kUpdateInterval(80);
/// A longer line could wrap, and then not be erased.
constexpr std::size_t kWidth = 70;

/// Empty until the stage has run long enough to show its pace.
std::string time_left(std::chrono::duration<double> spent, std::int64_t done, std::int64_t left) {
  constexpr double kLeastSeconds = 1;
  constexpr double kMostInSeconds = 90;
  if (spent.count() < kLeastSeconds || done <= 0 || left <= 0) return "";
  const double seconds = spent.count() * static_cast<double>(left) / static_cast<double>(done);
  return seconds <= kMostInSeconds ? fmt::format(", {:.0f} s left", std::ceil(seconds))
                                   : fmt::format(", {:.0f} min left", seconds / 60);
}

}  // namespace

bool wants_colour() {
  return is_terminal(StandardStream::output) && environment_variable("NO_COLOR").empty() &&
         environment_variable("TERM") != "dumb";
}

ProgressLine::ProgressLine() : on_interrupt_([this] { show(""); }) {
  if (!is_terminal(StandardStream::error)) return;
  listen_to_progress([this](std::string_view stage, std::int64_t done, std::int64_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (stage != stage_ || total != total_ || done < done_at_start_)
      std::tie(stage_, total_, done_at_start_, stage_start_) = std::tuple(stage, total, done, now);
    // A stage with no count reports once and may then take long, so it is never skipped.
    if (now < next_update_ && done > 0) return;
    next_update_ = now + kUpdateInterval;
    const std::string count =
        total > 1
            ? fmt::format(" {}/{}{}", done, total, time_left(now - stage_start_, done - done_at_start_, total - done))
            : "...";
    show(printable(stage).substr(0, kWidth - count.size()) + count);
  });
}

ProgressLine::~ProgressLine() {
  listen_to_progress({});
  show("");
}

void ProgressLine::show(std::string_view text) {
  const auto lock = hold_off_interrupts();
  if (shown_ > 0 || !text.empty()) std::cerr << fmt::format("\r{:{}}\r", text, std::max(shown_, text.size()));
  shown_ = text.size();
}

}  // namespace whydiff
