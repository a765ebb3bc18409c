#include "runtime/remote/connection.h"

#include <fmt/core.h>

#include "core/deadline.h"
#include "platform/process.h"

namespace whydiff {
namespace {

using std::chrono::steady_clock;

constexpr Child::Wait kMoment(50);
/// For a relay to remove its files.
constexpr double kEndSeconds = 3;
/// A message that is given up halfway spoils the link for every worker, so only a stalled one is.
constexpr double kUncancelledSeconds = 2;
/// Memory is taken as the bytes come, and not on the word of a length.
constexpr std::size_t kMostAhead = 1 << 22;

}  // namespace

Connection::Connection(const Launch& launch) {
  std::packaged_task start([&] { child_ = std::make_unique<Child>(launch, log_); });
  std::future<void> started = start.get_future();
  keeper_ = std::thread([start = std::move(start), released = release_.get_future()]() mutable {
    start();
    released.wait();
  });
  started.wait();
  if (child_) return;
  release_.set_value();
  keeper_.join();
  started.get();
}

Connection::~Connection() {
  end();
  release_.set_value();
  keeper_.join();
}

Connection::Broken Connection::end() {
  child_->hang_up();
  const auto deadline = Deadline::in(kEndSeconds);
  for (std::string unwanted(1 << 16, '\0'); !child_->has_ended() && steady_clock::now() < deadline;) {
    if (!child_->receive(unwanted, Child::Wait(1))) std::this_thread::sleep_for(Child::Wait(1));
  }
  const bool has_ended = child_->has_ended();
  const Ending ending = child_->stop();
  if (!has_ended) return {"closed its output"};
  if (!ending.death.empty()) return {"died of " + ending.death};
  return {fmt::format("ended with status {}", ending.status), ending.status};
}

template <typename Move>
std::size_t Connection::move_some(double patience, const Move& move) {
  const auto deadline = Deadline::in(patience);
  const auto stalled = Deadline::in(kUncancelledSeconds);
  for (bool had_ended = false;; had_ended = child_->has_ended()) {
    const std::optional<std::size_t> moved = move();
    if (moved > 0U) return *moved;
    if (!moved || had_ended) throw end();
    if (steady_clock::now() > deadline) {
      child_->stop();
      throw Broken{fmt::format("was silent for {:g} s", patience)};
    }
    drop_middle(log_);
    if (steady_clock::now() > stalled) stop_if_cancelled();
  }
}

void Connection::send(std::string_view bytes, double patience) {
  while (!bytes.empty()) bytes.remove_prefix(move_some(patience, [&] { return child_->send(bytes, kMoment); }));
}

std::size_t Connection::receive_some(std::span<char> room, double patience) {
  return move_some(patience, [&] { return child_->receive(room, kMoment); });
}

std::string Connection::receive(std::size_t bytes, double patience) {
  std::string content;
  for (std::size_t done = 0; done < bytes; done += receive_some(std::span(content).subspan(done), patience)) {
    if (done == content.size()) content.resize(std::min(bytes, done + kMostAhead));
  }
  return content;
}

Names Connection::complaints() const { return last_lines(log_); }

}  // namespace whydiff
