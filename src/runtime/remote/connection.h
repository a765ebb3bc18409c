#pragma once

#include <chrono>
#include <exception>
#include <future>
#include <optional>
#include <thread>

#include "platform/child.h"
#include "runtime/spec.h"

namespace whydiff {

/// The way to a device failed. It is no runtime_error, so that nothing takes it for a fault of the runtime there.
class LinkError : public std::exception {
 public:
  explicit LinkError(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

/// The command of `via=`, as a stream of bytes each way.
class Connection {
 public:
  /// It stopped, for this reason.
  struct Broken {
    /// Completes "the command ...".
    std::string reason;
    /// Nothing if it had to be killed.
    std::optional<int> status;
  };

  explicit Connection(const Launch& launch);
  ~Connection();

  /// These throw Broken if the command ends, or moves no byte for `patience` seconds.
  void send(std::string_view bytes, double patience);
  std::string receive(std::size_t bytes, double patience);

  /// The end of what the command printed as errors.
  Names complaints() const;

 private:
  std::size_t receive_some(std::span<char> room, double patience);
  template <typename Move>
  std::size_t move_some(double patience, const Move& move);
  /// Gives it a moment to end by itself.
  Broken end();

  File log_ = File::in_memory("link log");
  std::unique_ptr<Child> child_;
  /// A child dies with the thread that started it, and this one must outlive the thread that first needs it.
  std::promise<void> release_;
  std::thread keeper_;
};

}  // namespace whydiff
