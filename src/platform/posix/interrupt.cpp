#include "platform/interrupt.h"

#include <pthread.h>

#include <csignal>
#include <thread>

namespace whydiff {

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
    const auto lock = clean_up();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
  }).detach();
}

}  // namespace whydiff
