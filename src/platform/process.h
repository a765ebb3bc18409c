#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "platform/child.h"
#include "platform/interrupt.h"

namespace whydiff {

/// A child whose every call has a deadline, and which an interrupt kills. What it prints is kept aside.
class Process {
 public:
  explicit Process(Launch launch);

  /// Sends a message and waits for the reply, which it gives without its length. If none comes in `timeout` seconds,
  /// or the worker ends first, throws a WorkerFailure that says what it was `doing`.
  std::string exchange(std::string request, double timeout, std::string doing);
  /// The same in steps, for a caller with other things to do. `answer` waits only for a moment.
  void ask(std::string request, double timeout, std::string doing);
  std::optional<std::string> answer();
  /// For a program that speaks no protocol: waits for its end and gives its exit status. If it is killed or late,
  /// throws as `exchange` does.
  int wait(double timeout, const std::string& doing);
  /// What it has printed, up to a megabyte.
  std::string output() const;

 private:
  struct Call {
    std::string request;
    double timeout = 0;
    std::string doing;
    std::chrono::steady_clock::time_point deadline;
    std::size_t sent = 0;
    /// With its length in front.
    std::string reply = std::string(sizeof(std::uint64_t), '\0');
    std::size_t received = 0;
  };

  /// How many bytes of the call moved. Nothing if the channel is closed.
  std::optional<std::size_t> advance();
  bool has_ended() const;
  int exit_status();
  Ending stop();

  File log_;
  std::optional<Child> child_;
  Call call_;
  OnInterrupt on_interrupt_;
};

/// The last few lines of what a child printed.
Names last_lines(const File& log);
/// A log is in memory, and a child may print without end. Only its start and its end are ever read.
void drop_middle(const File& log);

}  // namespace whydiff
