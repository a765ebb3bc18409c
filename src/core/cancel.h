#pragma once

#include <chrono>
#include <exception>
#include <functional>

// How a host program, which keeps its signals to itself, stops a long call.
namespace whydiff {

/// It is no runtime_error, so that nothing takes it for an experiment that failed.
class Cancelled : public std::exception {};

/// While this lives, work that its thread started ends with Cancelled soon after `wanted` first returns true.
class CancelWhen {
 public:
  explicit CancelWhen(std::function<bool()> wanted);
  CancelWhen(const CancelWhen&) = delete;
  CancelWhen& operator=(const CancelWhen&) = delete;
  ~CancelWhen();

 private:
  friend void stop_if_cancelled();

  std::function<bool()> wanted_;
  CancelWhen* outer_;
  std::chrono::steady_clock::time_point last_asked_ = std::chrono::steady_clock::now();
  bool is_cancelled_ = false;
};

/// Cheap enough for any loop that waits or works through tensors.
void stop_if_cancelled();

}  // namespace whydiff
