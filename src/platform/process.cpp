#include "platform/process.h"

#include <cstring>
#include <thread>

#include "core/deadline.h"
#include "core/error.h"
#include "platform/telemetry.h"
#include "platform/worker_failure.h"

namespace whydiff {
namespace {

using std::chrono::steady_clock;

/// How often to look whether a worker has died while a child of its own still holds the channel.
constexpr Child::Wait kMoment(50);
/// Replies hold names and shapes, never data, so a longer one means that the worker's memory is corrupt.
constexpr std::uint64_t kMaxReplyBytes = std::uint64_t{1} << 30;
constexpr std::int64_t kMaxOutputBytes = std::int64_t{1} << 20;
constexpr std::int64_t kLogTailBytes = 1000;
constexpr std::size_t kLogTailLines = 5;

}  // namespace

void drop_middle(const File& log) {
  const std::int64_t middle = log.size() - 2 * kMaxOutputBytes;
  if (middle > 0) log.discard(kMaxOutputBytes, middle);
}

Names last_lines(const File& log) {
  const std::int64_t size = log.size();
  std::string tail(std::min(size, kLogTailBytes), '\0');
  log.read(size - std::ssize(tail), tail.data(), tail.size());
  // The end of a word that was cut could be the end of a secret, and too short to be known as one.
  if (size > kLogTailBytes) tail.erase(0, tail.find_first_of(" \n"));
  std::erase(tail, '\r');
  Names lines = split(tail, '\n');
  std::erase(lines, "");
  if (lines.size() > kLogTailLines) lines.erase(lines.begin(), lines.end() - kLogTailLines);
  return lines;
}

Process::Process(Launch launch) : log_(File::in_memory("worker log")), on_interrupt_([this] { stop(); }) {
  if (!is_runnable(launch.program)) throw Error("the worker {} is missing. Reinstall whydiff.", launch.program);
  launch.environment.insert(kNoTelemetry.begin(), kNoTelemetry.end());
  const auto lock = hold_off_interrupts();
  child_.emplace(launch, log_);
}

Ending Process::stop() {
  const auto lock = hold_off_interrupts();
  return child_ ? child_->stop() : Ending{};
}

bool Process::has_ended() const {
  const auto lock = hold_off_interrupts();
  return child_->has_ended();
}

void Process::ask(std::string request, double timeout, std::string doing) {
  call_ = {std::move(request), timeout, std::move(doing), Deadline::in(timeout)};
}

std::optional<std::size_t> Process::advance() {
  if (call_.sent < call_.request.size()) {
    const std::optional<std::size_t> put = child_->send(std::span(call_.request).subspan(call_.sent), kMoment);
    call_.sent += put.value_or(0);
    return put;
  }
  const std::optional<std::size_t> got = child_->receive(std::span(call_.reply).subspan(call_.received), kMoment);
  call_.received += got.value_or(0);
  if (std::uint64_t length = 0; call_.received == sizeof length) {
    std::memcpy(&length, call_.reply.data(), sizeof length);
    if (length > kMaxReplyBytes) {
      stop();
      throw WorkerFailure(Cause::crash, fmt::format("sent garbage while {}", call_.doing), last_lines(log_));
    }
    call_.reply.resize(sizeof length + length);
  }
  return got;
}

std::optional<std::string> Process::answer() {
  drop_middle(log_);
  // What a worker sent before it ended can still be read.
  const bool had_ended = has_ended();
  std::optional<std::size_t> moved;
  while ((moved = advance()) > 0U) {
    if (call_.received == call_.reply.size()) return call_.reply.substr(sizeof(std::uint64_t));
  }
  if (moved && !had_ended && steady_clock::now() <= call_.deadline) return std::nullopt;
  const int status = exit_status();
  throw WorkerFailure(Cause::silent_exit, fmt::format("exited with status {} while {}", status, call_.doing),
                      last_lines(log_));
}

std::string Process::exchange(std::string request, double timeout, std::string doing) {
  ask(std::move(request), timeout, std::move(doing));
  for (;; stop_if_cancelled()) {
    if (std::optional<std::string> reply = answer()) return std::move(*reply);
  }
}

int Process::wait(double timeout, const std::string& doing) {
  ask("", timeout, doing);
  return exit_status();
}

std::string Process::output() const {
  std::string text(std::min(log_.size(), kMaxOutputBytes), '\0');
  log_.read(0, text.data(), text.size());
  if (kOnWindows) std::erase(text, '\r');
  return text;
}

int Process::exit_status() {
  // The channel closes a moment before the status can be read.
  while (!has_ended() && steady_clock::now() < call_.deadline) {
    stop_if_cancelled();
    drop_middle(log_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const bool ended = has_ended();
  const Ending ending = stop();
  if (!ended) {
    throw WorkerFailure(Cause::hang, fmt::format("gave no answer for {:g} s while {}", call_.timeout, call_.doing),
                        last_lines(log_));
  }
  if (!ending.death.empty()) {
    throw WorkerFailure(Cause::crash, fmt::format("died of {} while {}", ending.death, call_.doing), last_lines(log_));
  }
  return ending.status;
}

}  // namespace whydiff
