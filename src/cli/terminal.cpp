#include "terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "core/progress.h"
#include "render/page.h"

namespace whydiff {
namespace {

constexpr std::chrono::milliseconds kUpdateInterval(80);
/// A longer line could wrap, and then not be erased.
constexpr std::size_t kWidth = 70;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool wants_colour() { return isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb"; }

ProgressLine::ProgressLine() : on_interrupt_([this] { show(""); }) {
  if (isatty(STDERR_FILENO) != 1) return;
  listen_to_progress([this](std::string_view stage, std::int64_t done, std::int64_t total) {
    const auto now = std::chrono::steady_clock::now();
    // A stage with no count reports once and may then take long, so it is never skipped.
    if (now < next_update_ && done > 0) return;
    next_update_ = now + kUpdateInterval;
    const std::string count = total > 1 ? fmt::format(" {}/{}", done, total) : "...";
    show(printable(stage).substr(0, kWidth - count.size()) + count);
  });
}

ProgressLine::~ProgressLine() {
  listen_to_progress({});
  show("");
}

void ProgressLine::show(std::string_view text) {
  const auto lock = hold_off_interrupts();
  if (shown_ > 0 || !text.empty()) fmt::print(stderr, "\r{:{}}\r", text, std::max(shown_, text.size()));
  shown_ = text.size();
}

}  // namespace whydiff
