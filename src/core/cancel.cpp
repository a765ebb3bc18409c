#include "core/cancel.h"

#include <utility>

#include "core/deadline.h"

namespace whydiff {
namespace {

/// Asking may mean a call to the system.
constexpr std::chrono::milliseconds kAskingInterval(100);

thread_local CancelWhen* current = nullptr;

}  // namespace

CancelWhen::CancelWhen(std::function<bool()> wanted)
    : wanted_(std::move(wanted)), outer_(std::exchange(current, this)) {}

CancelWhen::~CancelWhen() { current = outer_; }

void stop_if_cancelled() {
  const auto now = std::chrono::steady_clock::now();
  if (now > Deadline::current()) throw DeadlinePassed();
  if (current == nullptr) return;
  if (!current->is_cancelled_ && now - current->last_asked_ >= kAskingInterval) {
    current->last_asked_ = now;
    current->is_cancelled_ = current->wanted_();
  }
  if (current->is_cancelled_) throw Cancelled();
}

}  // namespace whydiff
