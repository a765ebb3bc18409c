#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace whydiff {

/// Makes Ctrl-C, a request to end and a closed terminal call `clean_up` before they end the process.
/// Call it before starting any thread.
void clean_up_on_interrupt();

/// Runs every live OnInterrupt, the latest first. The process must end before the lock is given up.
std::unique_lock<std::recursive_mutex> clean_up();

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
