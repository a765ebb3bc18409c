#include "platform/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/deadline.h"
#include "core/error.h"
#include "platform/telemetry.h"
#include "platform/worker_failure.h"

namespace whydiff {
namespace {

using std::chrono::steady_clock;

/// How often to look whether a worker has died while a child of its own still holds the socket.
constexpr int kPollMilliseconds = 100;
/// Replies hold names and shapes, never data, so a longer one means that the worker's memory is corrupt.
constexpr std::uint64_t kMaxReplyBytes = std::uint64_t{1} << 30;
constexpr std::int64_t kMaxOutputBytes = std::int64_t{1} << 20;
constexpr std::int64_t kLogTailBytes = 1000;
constexpr std::size_t kLogTailLines = 5;
/// Above every descriptor that a worker is given.
constexpr int kSpareDescriptors = 16;

/// Runs between fork and exec, so it may not allocate.
[[noreturn]] void become_worker(char** command, char** variables, std::vector<int>& descriptors, pid_t parent) {
  // A group of its own keeps the terminal's Ctrl-C away, which would look like a crash.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int& descriptor : descriptors) descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, kSpareDescriptors);
  for (std::size_t number = 0; number < descriptors.size(); ++number) dup2(descriptors[number], number);
  execve(command[0], command, variables);
  _exit(127);
}

Names variables_with(Environment environment) {
  environment.insert(kNoTelemetry.begin(), kNoTelemetry.end());
  Names variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!environment.contains(std::string(*entry, std::strcspn(*entry, "=")))) variables.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

/// Ends with a null pointer, as exec wants.
std::vector<char*> pointers_to(Names& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

/// The log is in memory, and a worker may print without end. Only its start and its end are ever read.
void drop_middle(const File& log) {
  const std::int64_t middle = log.size() - 2 * kMaxOutputBytes;
  if (middle > 0) fallocate(log.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kMaxOutputBytes, middle);
}

Names last_lines(const File& log) {
  std::string tail(std::min(log.size(), kLogTailBytes), '\0');
  log.read(log.size() - tail.size(), tail.data(), tail.size());
  // The end of a word that was cut could be the end of a secret, and too short to be known as one.
  if (log.size() > kLogTailBytes) tail.erase(0, tail.find_first_of(" \n"));
  Names lines = split(tail, '\n');
  std::erase(lines, "");
  if (lines.size() > kLogTailLines) lines.erase(lines.begin(), lines.end() - kLogTailLines);
  return lines;
}

}  // namespace

Process::Process(const std::string& program, const std::vector<const File*>& files, const Names& arguments,
                 const Environment& environment)
    : log_(File::in_memory("worker log")), on_interrupt_([this] { stop(); }) {
  if (access(program.c_str(), X_OK) != 0) throw Error("the worker {} is missing. Reinstall whydiff.", program);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot start a worker: {}", std::strerror(errno));
  }
  socket_ = ends[0];
  const File no_input = File::in_memory("worker input");
  std::vector<int> descriptors{no_input.descriptor(), log_.descriptor(), log_.descriptor(), ends[1]};
  for (const File* file : files) descriptors.push_back(file->descriptor());
  Names command{program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  Names variables = variables_with(environment);
  std::vector<char*> command_pointers = pointers_to(command);
  std::vector<char*> variable_pointers = pointers_to(variables);

  const auto lock = hold_off_interrupts();
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) become_worker(command_pointers.data(), variable_pointers.data(), descriptors, parent);
  close(ends[1]);
  if (id_ < 0) throw Error("cannot start a worker: {}", std::strerror(errno));
}

Process::~Process() {
  stop();
  close(socket_);
}

int Process::stop() {
  const auto lock = hold_off_interrupts();
  int status = 0;
  if (id_ <= 0) return status;
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);
  waitpid(id_, &status, 0);
  id_ = 0;
  return status;
}

bool Process::has_ended() const {
  const auto lock = hold_off_interrupts();
  siginfo_t state{};
  return id_ <= 0 || waitid(P_PID, id_, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
}

Process::Outcome Process::transfer(char* bytes, std::size_t count, bool sending, Deadline deadline) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t moved = sending ? send(socket_, bytes + done, count - done, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(socket_, bytes + done, count - done, MSG_DONTWAIT);
    if (moved > 0) {
      done += moved;
      continue;
    }
    if (moved == 0 || (errno != EAGAIN && errno != EINTR)) return Outcome::closed;
    if (steady_clock::now() > deadline) return Outcome::late;
    stop_if_cancelled();
    drop_middle(log_);
    pollfd ready{socket_, static_cast<short>(sending ? POLLOUT : POLLIN), 0};
    if (poll(&ready, 1, kPollMilliseconds) == 0 && has_ended()) return Outcome::closed;
  }
  return Outcome::done;
}

std::string Process::exchange(const std::string& request, double timeout, const std::string& doing) {
  const Deadline deadline = whydiff::Deadline::in(timeout);
  std::string message = request;
  std::uint64_t length = 0;
  Outcome outcome = transfer(message.data(), message.size(), true, deadline);
  if (outcome == Outcome::done) outcome = transfer(reinterpret_cast<char*>(&length), sizeof length, false, deadline);
  if (length > kMaxReplyBytes) {
    stop();
    throw WorkerFailure(Cause::crash, fmt::format("sent garbage while {}", doing), last_lines(log_));
  }
  message.resize(length);
  if (outcome == Outcome::done) outcome = transfer(message.data(), length, false, deadline);
  if (outcome == Outcome::done) return message;
  const int status = exit_status(deadline, timeout, doing);
  throw WorkerFailure(Cause::silent_exit, fmt::format("exited with status {} while {}", status, doing),
                      last_lines(log_));
}

int Process::wait(double timeout, const std::string& doing) {
  return exit_status(whydiff::Deadline::in(timeout), timeout, doing);
}

std::string Process::output() const {
  std::string text(std::min(log_.size(), kMaxOutputBytes), '\0');
  log_.read(0, text.data(), text.size());
  return text;
}

int Process::exit_status(Deadline deadline, double timeout, const std::string& doing) {
  // The socket closes a moment before the status can be read.
  while (!has_ended() && steady_clock::now() < deadline) {
    stop_if_cancelled();
    drop_middle(log_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const bool ended = has_ended();
  const int status = stop();
  if (!ended) {
    throw WorkerFailure(Cause::hang, fmt::format("gave no answer for {:g} s while {}", timeout, doing),
                        last_lines(log_));
  }
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    throw WorkerFailure(Cause::crash,
                        fmt::format("died of SIG{} ({}) while {}", sigabbrev_np(signal) ? sigabbrev_np(signal) : "?",
                                    signal == SIGKILL ? "often for lack of memory" : strsignal(signal), doing),
                        last_lines(log_));
  }
  return WEXITSTATUS(status);
}

}  // namespace whydiff
