#include "platform/orderly_end.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace whydiff {

void end_input_on_interrupt() {
  struct sigaction action {};
  // A closed pipe or a limit on file sizes then fails the write, and not the process.
  action.sa_handler = [](int /*signal*/) {};
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaction(number, &action, nullptr);
  action.sa_handler = [](int /*signal*/) { dup2(open("/dev/null", O_RDONLY), STDIN_FILENO); };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaction(number, &action, nullptr);
}

}  // namespace whydiff
