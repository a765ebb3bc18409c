#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "core/text.h"
#include "platform/file.h"
#include "platform/interrupt.h"

namespace whydiff {

/// Variables that are added to whydiff's own environment, or replace those in it.
using Environment = std::map<std::string, std::string>;

/// A worker process and the socket to it. It dies with this object, and with the thread that made it however that ends.
class Process {
 public:
  /// The worker gets its socket as descriptor 3, and `files` as the ones after. What it prints is kept aside.
  Process(const std::string& program, const std::vector<const File*>& files, const Names& arguments = {},
          const Environment& environment = {});
  ~Process();

  /// Sends a message and waits for the reply, which it gives without its length. If none comes in `timeout` seconds,
  /// or the worker ends first, throws a WorkerFailure that says what it was `doing`.
  std::string exchange(const std::string& request, double timeout, const std::string& doing);
  /// For a program that speaks no protocol: waits for its end and gives its exit status. If it is killed or late,
  /// throws as `exchange` does.
  int wait(double timeout, const std::string& doing);
  /// What it has printed, up to a megabyte.
  std::string output() const;

 private:
  using Deadline = std::chrono::steady_clock::time_point;
  enum class Outcome : std::uint8_t { done, closed, late };

  Outcome transfer(char* bytes, std::size_t count, bool sending, Deadline deadline) const;
  bool has_ended() const;
  int exit_status(Deadline deadline, double timeout, const std::string& doing);
  /// Kills the worker and whatever it started, and gives its wait status.
  int stop();

  File log_;
  int socket_ = -1;
  pid_t id_ = 0;
  OnInterrupt on_interrupt_;
};

}  // namespace whydiff
