#include "platform/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// The value of the first line of /proc/cpuinfo that starts with the key.
std::string processor_fact(std::string_view key) {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key) && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "";
}

std::int64_t entries_in(const char* folder) {
  std::error_code unreadable;
  return std::distance(fs::directory_iterator(folder, unreadable), {});
}

}  // namespace

std::optional<std::string> find_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

std::error_code last_error() { return {errno, std::generic_category()}; }

Names start_program(int argc, char** argv) {
  // The next file to be opened would take the number of a closed stream, and get what is printed.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  return {argv, argv + argc};
}

bool is_terminal(StandardStream stream) {
  return isatty(stream == StandardStream::output ? STDOUT_FILENO : STDERR_FILENO) == 1;
}

std::string file_behind(StandardStream stream) {
  return stream == StandardStream::output ? "/dev/stdout" : "/dev/stderr";
}

std::string program_path() {
  std::error_code unreadable;
  return fs::read_symlink("/proc/self/exe", unreadable);
}

std::string file_of_this_code() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&file_of_this_code), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The loader has no name for the program itself. A library may be reached through `..` or a linked folder.
  if (object == nullptr || *object->l_name == '\0') return program_path();
  std::error_code unreadable;
  const fs::path library = fs::absolute(object->l_name, unreadable);
  return fs::canonical(library.parent_path(), unreadable) / library.filename();
}

bool is_runnable(const std::string& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable) && access(path.c_str(), X_OK) == 0;
}

std::string shell_word(const std::string& word) {
  if (word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}#~!") == std::string::npos) return word;
  return "'" + joined(split(word, '\''), "'\\''") + "'";
}

std::string system_name() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {}, {}", system.sysname, system.release, system.machine);
}

std::string processor_name() { return processor_fact("model name"); }

ProcessorTraits processor_traits() {
  // x86 calls them flags, and Arm features.
  const Names flags = split(processor_fact("flags") + processor_fact("Features"), ' ');
  const auto has = [&](const char* flag) { return std::ranges::count(flags, flag) > 0; };
  return {has("fma") || has("asimd"), has("avx512_fp16") || has("fphp")};
}

ProcessUsage own_usage() {
  // In pages: size, resident, shared, text, library, data.
  std::array<std::int64_t, 6> pages{};
  std::ifstream file("/proc/self/statm");
  for (std::int64_t& count : pages) file >> count;
  const std::int64_t page = getpagesize();
  return {pages[1] * page, pages[5] * page, entries_in("/proc/self/fd"), entries_in("/proc/self/task")};
}

}  // namespace whydiff
