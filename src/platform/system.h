#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "core/text.h"

// The operating system's conventions, and this process's environment. All text is UTF-8.
namespace whydiff {

#ifdef _WIN32
constexpr bool kOnWindows = true;
#else
constexpr bool kOnWindows = false;
#endif

/// Between the entries of PATH and its like.
constexpr char kListSeparator = kOnWindows ? ';' : ':';
/// Between the folders of a path.
constexpr std::string_view kSeparators = kOnWindows ? "/\\" : "/";
constexpr const char* kProgramSuffix = kOnWindows ? ".exe" : "";

/// What follows the last separator.
std::string_view file_name_of(std::string_view path);

/// Variables that are added to whydiff's own environment, or replace those in it.
using Environment = std::map<std::string, std::string>;

std::optional<std::string> find_variable(const std::string& name);
/// Empty if it is not set.
std::string environment_variable(const std::string& name);
/// The entries of a list such as PATH, without empty ones.
Names list_in_variable(const std::string& name);
/// No other thread may be reading the environment.
void set_variable(const std::string& name, const std::optional<std::string>& value);

/// Why this thread's last call to the system failed.
std::error_code last_error();

/// Each program's first act. Readies the standard streams and long paths, and gives the command line.
Names start_program(int argc, char** argv);

enum class StandardStream : std::uint8_t { output, error };

/// Whether it is a terminal that understands escape codes.
bool is_terminal(StandardStream stream);
/// The path of the file that the stream is redirected to, or of one that leads there. May be empty.
std::string file_behind(StandardStream stream);

std::string program_path();
/// The program or library that holds this code.
std::string file_of_this_code();
bool is_runnable(const std::string& path);
/// The first on PATH, or "". The current folder is not searched, as the user has not chosen to run its files.
std::string find_program(const std::string& name);

/// Quoted for the system's shell, if that would split or expand it.
std::string shell_word(const std::string& word);

/// "Linux 6.1.0, x86_64".
std::string system_name();
std::string processor_name();

/// Nothing where the system does not say.
struct ProcessorTraits {
  /// It fuses a product and a sum.
  std::optional<bool> fma;
  /// It computes in f16.
  std::optional<bool> f16;
};

ProcessorTraits processor_traits();

struct ProcessUsage {
  std::int64_t resident_bytes = 0;
  /// Whether or not they were touched.
  std::int64_t allocated_bytes = 0;
  std::int64_t handles = 0;
  std::int64_t threads = 0;
};

ProcessUsage own_usage();

}  // namespace whydiff
