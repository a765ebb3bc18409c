#include "platform/interrupt.h"

namespace whydiff {
namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::list<std::function<void()>> actions;
};

/// Never destroyed, since a signal may arrive while the process exits.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

std::unique_lock<std::recursive_mutex> clean_up() {
  auto lock = hold_off_interrupts();
  // A folder cannot be removed on Windows before the worker that uses it is gone.
  for (auto action = registry().actions.rbegin(); action != registry().actions.rend(); ++action) (*action)();
  return lock;
}

std::unique_lock<std::recursive_mutex> hold_off_interrupts() { return std::unique_lock(registry().mutex); }

OnInterrupt::OnInterrupt(std::function<void()> action) {
  const auto lock = hold_off_interrupts();
  registered_ = registry().actions.insert(registry().actions.end(), std::move(action));
}

OnInterrupt::~OnInterrupt() {
  const auto lock = hold_off_interrupts();
  registry().actions.erase(registered_);
}

}  // namespace whydiff
