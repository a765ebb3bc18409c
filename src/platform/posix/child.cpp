#include "platform/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/error.h"

namespace whydiff {
namespace {

/// A worker's files follow it.
constexpr int kChannel = 3;
/// Above every descriptor that a child is given.
constexpr int kSpareDescriptors = 16;

Names variables_with(const Environment& environment) {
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

/// Runs between fork and exec, so it may not allocate.
[[noreturn]] void become_child(const Launch& launch, char** command, char** variables, std::vector<int>& descriptors,
                               pid_t parent) {
  const bool is_worker = launch.wiring == Wiring::worker;
  // A group of its own keeps the terminal's Ctrl-C away, which would look like a crash.
  if (is_worker) setpgid(0, 0);
  // The other end of a link has files to remove.
  prctl(PR_SET_PDEATHSIG, is_worker ? SIGKILL : SIGTERM);
  if (getppid() != parent) _exit(1);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int& descriptor : descriptors) descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, kSpareDescriptors);
  for (std::size_t number = 0; number < descriptors.size(); ++number) dup2(descriptors[number], number);
  execve(command[0], command, variables);
  environ = variables;
  if (launch.own_main != nullptr) launch.own_main();
  _exit(127);
}

std::string death_by(int signal) {
  static const std::map<int, const char*> kNames{
      {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"}, {SIGABRT, "ABRT"},
      {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"}, {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"},
      {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"}, {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGSYS, "SYS"}};
  return fmt::format("SIG{} ({})", kNames.contains(signal) ? kNames.at(signal) : "?",
                     signal == SIGKILL ? "often for lack of memory" : strsignal(signal));
}

/// `move` is a send or a receive that does not wait.
template <typename Move>
std::optional<std::size_t> when_ready(int socket, short event, Child::Wait wait, const Move& move) {
  ssize_t moved = move();
  if (pollfd ready{socket, event, 0}; moved < 0 && errno == EAGAIN) {
    if (poll(&ready, 1, static_cast<int>(wait.count())) <= 0) return 0;
    moved = move();
  }
  if (moved > 0) return moved;
  return moved < 0 && (errno == EAGAIN || errno == EINTR) ? std::optional<std::size_t>(0) : std::nullopt;
}

}  // namespace

struct Child::State {
  void kill_all() {
    if (id <= 0) return;
    kill(-id, SIGKILL);
    kill(id, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
    id = 0;
  }

  File socket;
  pid_t id = 0;
  int status = 0;
};

Child::Child(const Launch& launch, const File& log) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot start a worker: {}", last_error().message());
  }
  const File theirs(ends[1], "channel");
  state_ = std::make_unique<State>(State{File(ends[0], "channel")});
  const File no_input = File::in_memory("worker input");
  const auto number_of = [](const File& file) { return static_cast<int>(file.native()); };
  std::vector<int> descriptors{number_of(no_input), number_of(log), number_of(log), ends[1]};
  if (launch.wiring == Wiring::link) descriptors = {ends[1], ends[1], number_of(log)};
  for (const File* file : launch.files) descriptors.push_back(number_of(*file));
  Names command{launch.program};
  command.insert(command.end(), launch.arguments.begin(), launch.arguments.end());
  Names variables = variables_with(launch.environment);
  std::vector<char*> command_pointers = pointers_to(command);
  std::vector<char*> variable_pointers = pointers_to(variables);

  const pid_t parent = getpid();
  state_->id = fork();
  if (state_->id == 0) become_child(launch, command_pointers.data(), variable_pointers.data(), descriptors, parent);
  if (state_->id < 0) throw Error("cannot start a worker: {}", last_error().message());
}

Child::~Child() { state_->kill_all(); }

std::optional<std::size_t> Child::send(std::span<const char> bytes, Wait wait) {
  const int socket = static_cast<int>(state_->socket.native());
  return when_ready(socket, POLLOUT, wait,
                    [&] { return ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL); });
}

std::optional<std::size_t> Child::receive(std::span<char> room, Wait wait) {
  const int socket = static_cast<int>(state_->socket.native());
  return when_ready(socket, POLLIN, wait, [&] { return recv(socket, room.data(), room.size(), MSG_DONTWAIT); });
}

void Child::hang_up() { shutdown(static_cast<int>(state_->socket.native()), SHUT_WR); }

bool Child::has_ended() const {
  siginfo_t state{};
  return state_->id == 0 || waitid(P_PID, state_->id, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
}

Ending Child::stop() {
  state_->kill_all();
  const int status = state_->status;
  return WIFSIGNALED(status) ? Ending{0, death_by(WTERMSIG(status))} : Ending{WEXITSTATUS(status)};
}

ParentChannel::ParentChannel(Wiring wiring)
    : input_(wiring == Wiring::link ? STDIN_FILENO : kChannel),
      output_(wiring == Wiring::link ? STDOUT_FILENO : kChannel) {}

bool ParentChannel::receive(std::span<char> room) const {
  while (!room.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(input_, room.data(), room.size()));
    if (got <= 0) return false;
    room = room.subspan(got);
  }
  return true;
}

bool ParentChannel::send(std::span<const char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(write(output_, bytes.data(), bytes.size()));
    if (put <= 0) return false;
    bytes = bytes.subspan(put);
  }
  return true;
}

File handed_file(int position, const std::string& name) { return {kChannel + 1 + position, name}; }

// Signals do so by themselves.
void die_plainly() {}

void end_at_once(int status) { _exit(status); }

}  // namespace whydiff
