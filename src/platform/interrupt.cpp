#include "platform/interrupt.h"

#include <pthread.h>

#include <csignal>
#include <thread>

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

void clean_up_on_interrupt() {
  sigset_t signals;
  sigemptyset(&signals);
  // A closed pipe or a limit on file sizes then fails the write, and not the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current {};
    sigaction(number, nullptr, &current);
    // nohup and background jobs ask for a signal to be ignored.
    if (current.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    const auto lock = hold_off_interrupts();
    for (const auto& action : registry().actions) action();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
  }).detach();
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
