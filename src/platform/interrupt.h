#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace whydiff {

/// Makes SIGINT, SIGTERM and SIGHUP run every live OnInterrupt before they end the process.
/// Call it before starting any thread.
void clean_up_on_interrupt();

/// While this is held, an interrupt waits; once clean-up has begun, asking for it blocks until the process ends.
std::unique_lock<std::recursive_mutex> hold_off_interrupts();

/// An action to take if the process is interrupted during this object's life.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> action);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

 private:
  std::list<std::function<void()>>::iterator registered_;
};

}  // namespace whydiff
