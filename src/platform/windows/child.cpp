#include "platform/child.h"

#include <csignal>
#include <cstdlib>
#include <utility>

#include "core/error.h"
#include "platform/scratch_folder.h"
#include "platform/windows/api.h"

namespace whydiff {
using namespace windows;
namespace {

/// Tells a worker its input, its output and its files. A variable, unlike an argument, passes through the launcher of
/// a Python environment, and so do the handles.
constexpr const char* kHandlesVariable = "WHYDIFF_HANDLES";
constexpr DWORD kPipeBytes = 1 << 20;
/// What the C library ends a process with when it aborts.
constexpr DWORD kAborted = 0xC0000409;

[[noreturn]] void refuse_start() { throw Error("cannot start a worker: {}", last_error().message()); }

Handle inheritable(HANDLE own, DWORD access, DWORD options) {
  HANDLE copy = nullptr;
  if (DuplicateHandle(GetCurrentProcess(), own, GetCurrentProcess(), &copy, access, TRUE, options) == 0) refuse_start();
  return Handle(copy);
}

/// Only a named pipe can be waited on with a time limit.
struct Pipe {
  explicit Pipe(bool is_for_sending) {
    const std::wstring name = wide(R"(\\.\pipe\)" + unique_name());
    const DWORD direction = is_for_sending ? PIPE_ACCESS_OUTBOUND : PIPE_ACCESS_INBOUND;
    ours.reset(CreateNamedPipeW(name.c_str(), direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
    SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
    const DWORD access = is_for_sending ? GENERIC_READ : GENERIC_WRITE | FILE_READ_ATTRIBUTES;
    theirs.reset(CreateFileW(name.c_str(), access, 0, &inherited, OPEN_EXISTING, 0, nullptr));
    if (ours.get() == INVALID_HANDLE_VALUE || theirs.get() == INVALID_HANDLE_VALUE) refuse_start();
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { close(); }

  void close() {
    DWORD moved = 0;
    if (std::exchange(is_pending, false)) {
      CancelIoEx(ours.get(), &transfer);
      GetOverlappedResult(ours.get(), &transfer, &moved, TRUE);
    }
    ours.reset();
  }

  /// `start` reads into or writes from `buffer`. A transfer that outlasts the wait goes on, since a cancelled one does
  /// not say how far it came.
  template <typename Start>
  std::optional<std::size_t> move(Child::Wait wait, const Start& start) {
    if (!is_pending) {
      transfer = {};
      transfer.hEvent = done.get();
      if (start() == 0 && GetLastError() != ERROR_IO_PENDING) return std::nullopt;
    }
    is_pending = WaitForSingleObject(done.get(), wait.count()) == WAIT_TIMEOUT;
    DWORD moved = 0;
    if (!is_pending && GetOverlappedResult(ours.get(), &transfer, &moved, FALSE) == 0) return std::nullopt;
    return moved;
  }

  Handle ours;
  Handle theirs;
  Handle done{CreateEventW(nullptr, TRUE, FALSE, nullptr)};
  OVERLAPPED transfer{};
  bool is_pending = false;
  std::string buffer;
};

/// As CommandLineToArgvW and the C library take it apart again.
std::string quoted(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n\"") == std::string::npos) return word;
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

std::wstring block_with(const Environment& environment) {
  // Names have no case, and the block is to be in their order.
  std::map<std::string, std::wstring> entries;
  wchar_t* own = GetEnvironmentStringsW();
  for (const wchar_t* at = own; *at != L'\0'; at += std::wcslen(at) + 1) {
    const std::wstring_view entry = at;
    entries[lower_case(narrow(entry.substr(0, entry.find(L'=', 1))))] = entry;
  }
  FreeEnvironmentStringsW(own);
  for (const auto& [name, value] : environment) entries[lower_case(name)] = wide(fmt::format("{}={}", name, value));
  std::wstring block;
  for (const auto& [name, entry] : entries) block.append(entry).push_back(L'\0');
  return block;
}

/// Empty for a status that a program chose.
std::string death_by(DWORD status) {
  static const std::map<DWORD, const char*> kReasons{{0x80000003, "a breakpoint"},
                                                     {0xC0000005, "an access violation"},
                                                     {0xC0000017, "a lack of memory"},
                                                     {0xC000001D, "an illegal instruction"},
                                                     {0xC000007B, "a DLL of another architecture"},
                                                     {0xC0000094, "a division by zero"},
                                                     {0xC00000FD, "a stack overflow"},
                                                     {0xC0000135, "a missing DLL"},
                                                     {0xC0000374, "a corrupt heap"},
                                                     {kAborted, "an abort"},
                                                     {0xE06D7363, "an exception that nothing caught"}};
  const bool is_exception = status >> 28 == 0xC;
  if (!is_exception && !kReasons.contains(status)) return "";
  return fmt::format("{} (0x{:08X})", kReasons.contains(status) ? kReasons.at(status) : "an exception", status);
}

File::Native handed(std::size_t position) {
  const Names numbers = split(environment_variable(kHandlesVariable), ',');
  return position < numbers.size() && !numbers[position].empty() ? std::stoll(numbers[position]) : -1;
}

}  // namespace

struct Child::State {
  Pipe outgoing{true};
  Pipe incoming{false};
  /// What was received and is yet to be taken.
  std::string_view unread;
  Handle job{CreateJobObjectW(nullptr, nullptr)};
  Handle process;
};

Child::Child(const Launch& launch, const File& log) : state_(std::make_unique<State>()) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  if (SetInformationJobObject(state_->job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits) == 0)
    refuse_start();

  std::vector<Handle> given;
  given.push_back(std::move(state_->outgoing.theirs));
  given.push_back(std::move(state_->incoming.theirs));
  for (const File* file : launch.files)
    given.push_back(inheritable(handle_of(file->native()), 0, DUPLICATE_SAME_ACCESS));
  Names numbers;
  for (const Handle& handle : given) numbers.push_back(std::to_string(number_of(handle.get())));
  Environment environment = launch.environment;
  environment[kHandlesVariable] = joined(numbers, ",");

  STARTUPINFOEXW start{{sizeof start}};
  STARTUPINFOW& streams = start.StartupInfo;
  streams.dwFlags = STARTF_USESTDHANDLES;
  // Reading the log moves the position that its handles share, so theirs can only append.
  constexpr DWORD kAppends = FILE_APPEND_DATA | FILE_READ_ATTRIBUTES | SYNCHRONIZE;
  streams.hStdError = given.emplace_back(inheritable(handle_of(log.native()), kAppends, 0)).get();
  const bool is_worker = launch.wiring == Wiring::worker;
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  given.emplace_back(CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ, &inherited, OPEN_EXISTING, 0, nullptr));
  streams.hStdInput = is_worker ? given.back().get() : given[0].get();
  streams.hStdOutput = is_worker ? streams.hStdError : given[1].get();

  // Without this list it would also inherit the handles of a child that another thread is starting.
  std::vector<HANDLE> handles(given.size());
  std::ranges::transform(given, handles.begin(), &Handle::get);
  SIZE_T bytes = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
  std::vector<std::byte> attributes(bytes);
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &bytes);
  UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                            static_cast<void*>(handles.data()), handles.size() * sizeof(HANDLE), nullptr, nullptr);

  const std::wstring program = wide_path(launch.program);
  std::wstring line = wide(quoted(narrow(program)));
  for (const std::string& argument : launch.arguments) line += L' ' + wide(quoted(argument));
  std::wstring block = block_with(environment);
  // It waits until it is in the job, so that nothing it starts is outside.
  const DWORD flags =
      CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT | (is_worker ? CREATE_NO_WINDOW : 0);
  PROCESS_INFORMATION started{};
  if (CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, flags, block.data(), nullptr, &streams,
                     &started) == 0) {
    throw Error("cannot start {}: {}", launch.program, last_error().message());
  }
  DeleteProcThreadAttributeList(start.lpAttributeList);
  state_->process.reset(started.hProcess);
  const Handle thread(started.hThread);
  if (AssignProcessToJobObject(state_->job.get(), started.hProcess) == 0) {
    const std::error_code error = last_error();
    TerminateProcess(started.hProcess, 1);
    throw Error("cannot start a worker: {}", error.message());
  }
  ResumeThread(started.hThread);
}

Child::~Child() { stop(); }

std::optional<std::size_t> Child::send(std::span<const char> bytes, Wait wait) {
  Pipe& pipe = state_->outgoing;
  return pipe.move(wait, [&] {
    pipe.buffer.assign(bytes.data(), std::min<std::size_t>(bytes.size(), kPipeBytes));
    return WriteFile(pipe.ours.get(), pipe.buffer.data(), pipe.buffer.size(), nullptr, &pipe.transfer);
  });
}

std::optional<std::size_t> Child::receive(std::span<char> room, Wait wait) {
  Pipe& pipe = state_->incoming;
  if (state_->unread.empty()) {
    pipe.buffer.resize(kPipeBytes);
    const std::optional<std::size_t> got = pipe.move(
        wait, [&] { return ReadFile(pipe.ours.get(), pipe.buffer.data(), kPipeBytes, nullptr, &pipe.transfer); });
    if (!got) return std::nullopt;
    state_->unread = {pipe.buffer.data(), *got};
  }
  const std::size_t taken = state_->unread.copy(room.data(), room.size());
  state_->unread.remove_prefix(taken);
  return taken;
}

void Child::hang_up() { state_->outgoing.close(); }

bool Child::has_ended() const { return WaitForSingleObject(state_->process.get(), 0) != WAIT_TIMEOUT; }

Ending Child::stop() {
  TerminateJobObject(state_->job.get(), 1);
  WaitForSingleObject(state_->process.get(), INFINITE);
  // What it started may hold files a moment longer.
  constexpr int kMostMilliseconds = 2000;
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION job{};
  for (int waited = 0; waited < kMostMilliseconds; ++waited, Sleep(1)) {
    QueryInformationJobObject(state_->job.get(), JobObjectBasicAccountingInformation, &job, sizeof job, nullptr);
    if (job.ActiveProcesses == 0) break;
  }
  DWORD status = 0;
  GetExitCodeProcess(state_->process.get(), &status);
  return {static_cast<int>(status), death_by(status)};
}

ParentChannel::ParentChannel(Wiring wiring)
    : input_(wiring == Wiring::link ? number_of(GetStdHandle(STD_INPUT_HANDLE)) : handed(0)),
      output_(wiring == Wiring::link ? number_of(GetStdHandle(STD_OUTPUT_HANDLE)) : handed(1)) {}

bool ParentChannel::receive(std::span<char> room) const {
  for (DWORD got = 0; !room.empty(); room = room.subspan(got)) {
    const DWORD most = std::min<std::size_t>(room.size(), kPipeBytes);
    if (ReadFile(handle_of(input_), room.data(), most, &got, nullptr) == 0 || got == 0) return false;
  }
  return true;
}

bool ParentChannel::send(std::span<const char> bytes) const {
  for (DWORD put = 0; !bytes.empty(); bytes = bytes.subspan(put)) {
    const DWORD most = std::min<std::size_t>(bytes.size(), kPipeBytes);
    if (WriteFile(handle_of(output_), bytes.data(), most, &put, nullptr) == 0) return false;
  }
  return true;
}

File handed_file(int position, const std::string& name) { return {handed(2 + position), name}; }

void die_plainly() {
  // Else an abort would pass for an exit with status 3.
  std::signal(SIGABRT, [](int /*signal*/) { end_at_once(static_cast<int>(kAborted)); });
  SetUnhandledExceptionFilter(
      [](EXCEPTION_POINTERS* crash) -> LONG { end_at_once(static_cast<int>(crash->ExceptionRecord->ExceptionCode)); });
}

void end_at_once(int status) {
  TerminateProcess(GetCurrentProcess(), status);
  std::_Exit(status);
}

}  // namespace whydiff
