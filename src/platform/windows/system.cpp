#include "platform/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <io.h>

#include <clocale>
#include <iostream>
#include <sstream>

#include "platform/windows/api.h"
// These need windows.h first.
#include <psapi.h>
#include <shellapi.h>
#include <tlhelp32.h>
#include <winternl.h>

namespace whydiff {
using namespace windows;
namespace {

HANDLE handle_of(StandardStream stream) {
  return GetStdHandle(stream == StandardStream::output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

/// The manifest asks for this too, but is heeded only where an administrator has set a policy. Go's runtime sets the
/// same bit.
void allow_long_paths() {
  constexpr int kFlagsOffset = 3;
  constexpr unsigned char kIsLongPathAware = 0x80;
  PROCESS_BASIC_INFORMATION process{};
  NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &process, sizeof process, nullptr);
  if (auto* block = reinterpret_cast<unsigned char*>(process.PebBaseAddress)) block[kFlagsOffset] |= kIsLongPathAware;
}

/// A console takes UTF-16 whatever its code page. It is written a whole text at a time, so no letter is cut in two.
class ConsoleBuffer final : public std::stringbuf {
 public:
  explicit ConsoleBuffer(HANDLE console) : console_(console) {}

 protected:
  int sync() override {
    const std::wstring text = wide(view());
    str("");
    DWORD written = 0;
    return text.empty() || WriteConsoleW(console_, text.data(), text.size(), &written, nullptr) != 0 ? 0 : -1;
  }

 private:
  HANDLE console_;
};

void print_in_unicode(std::ostream& stream, HANDLE handle) {
  // It is flushed after every static object is gone.
  if (DWORD mode = 0; GetConsoleMode(handle, &mode) != 0) stream.rdbuf(new ConsoleBuffer(handle));
}

std::string setting_of_machine(const wchar_t* key, const wchar_t* name) {
  return text_from([&](wchar_t* text, DWORD length) {
    RegGetValueW(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_SZ, nullptr, text, &length);
    return std::wcslen(text);
  });
}

std::int64_t own_threads() {
  const Handle snapshot(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W entry{sizeof entry};
  for (BOOL has = Process32FirstW(snapshot.get(), &entry); has != 0; has = Process32NextW(snapshot.get(), &entry)) {
    if (entry.th32ProcessID == GetCurrentProcessId()) return entry.cntThreads;
  }
  return 0;
}

}  // namespace

std::optional<std::string> find_variable(const std::string& name) {
  if (GetEnvironmentVariableW(wide(name).c_str(), nullptr, 0) == 0) return std::nullopt;
  return text_from([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(wide(name).c_str(), text, size); });
}

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  SetEnvironmentVariableW(wide(name).c_str(), value ? wide(*value).c_str() : nullptr);
}

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

Names start_program(int /*argc*/, char** /*argv*/) {
  allow_long_paths();
  // Workers inherit this, so that a crash or a missing DLL opens no dialog.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
#ifdef _MSC_VER
  // Its std::filesystem takes narrow paths to be in the locale's encoding. MinGW's takes them as UTF-8.
  std::setlocale(LC_CTYPE, ".UTF8");
#endif
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  print_in_unicode(std::cout, handle_of(StandardStream::output));
  print_in_unicode(std::cerr, handle_of(StandardStream::error));
  int count = 0;
  wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
  Names arguments;
  for (int i = 0; i < count; ++i) arguments.push_back(narrow(words[i]));
  LocalFree(static_cast<void*>(words));
  return arguments;
}

bool is_terminal(StandardStream stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0 &&
         SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::string file_behind(StandardStream stream) { return path_of(handle_of(stream)); }

std::string program_path() { return path_of(HMODULE{}); }

std::string file_of_this_code() { return path_of(module_with(reinterpret_cast<const void*>(&file_of_this_code))); }

bool is_runnable(const std::string& path) {
  std::error_code unreadable;
  return lower_case(path).ends_with(kProgramSuffix) && std::filesystem::is_regular_file(wide(path), unreadable);
}

std::string shell_word(const std::string& word) {
  if (word.find_first_of(" \t\n\"'$`&|;,<>(){}^#@") == std::string::npos) return word;
  // cmd and PowerShell both take double quotes, but PowerShell expands these within them.
  if (word.find_first_of("$`") != std::string::npos) return "'" + joined(split(word, '\''), "''") + "'";
  return '"' + joined(split(word, '"'), R"("")") + (word.ends_with('\\') ? R"(\")" : R"(")");
}

std::string system_name() {
  const wchar_t* key = LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)";
  return fmt::format("Windows build {}, {}", setting_of_machine(key, L"CurrentBuildNumber"),
                     environment_variable("PROCESSOR_ARCHITECTURE"));
}

std::string processor_name() {
  std::string name = setting_of_machine(LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", L"ProcessorNameString");
  return name.erase(name.find_last_not_of(' ') + 1);
}

ProcessorTraits processor_traits() {
  // Windows has no flag for it, but every processor with AVX2 has it.
  constexpr DWORD kAvx2 = 40;
  return {IsProcessorFeaturePresent(kAvx2) != 0 ? std::optional(true) : std::nullopt};
}

ProcessUsage own_usage() {
  PROCESS_MEMORY_COUNTERS memory{sizeof memory};
  GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory);
  DWORD handles = 0;
  GetProcessHandleCount(GetCurrentProcess(), &handles);
  return {static_cast<std::int64_t>(memory.WorkingSetSize), static_cast<std::int64_t>(memory.PagefileUsage), handles,
          own_threads()};
}

}  // namespace whydiff
