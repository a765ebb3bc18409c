#pragma once

#include <chrono>
#include <string>

#include "core/cancel.h"

// Time limits for whydiff's own work. A worker's are in platform/process.h.
namespace whydiff {

class DeadlinePassed : public Cancelled {};

/// While this lives, `stop_if_cancelled` throws DeadlinePassed on this thread once the time, or an outer one, is up.
class Deadline {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit Deadline(Time time);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

  static Time in(double seconds);
  /// This thread's, to hand to those that help it.
  static Time current();

 private:
  Time outer_;
};

/// Work that the command cannot do without has outlasted --timeout. It is shown as an Error is, but is no
/// runtime_error, so that nothing takes it for a runtime's refusal and goes on.
class Overdue : public std::exception {
 public:
  /// `who` was running that node of that model.
  Overdue(const std::string& who, const std::string& node, const std::string& model, double seconds);

  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

}  // namespace whydiff
