#pragma once

#include <optional>
#include <string>
#include <vector>

#include "findings/doctor_results.h"

namespace whydiff {

constexpr int kDeviceNotFound = -1;
constexpr int kPlatformNotFound = -1001;

/// A call that failed while clinfo ran.
struct PastedError {
  std::string platform;
  /// In clinfo's words, such as "number of devices" or "clGetDeviceIDs".
  std::string call;
  int code = 0;
};

struct PastedPlatform {
  std::string name;
  /// Nothing if the output does not say.
  std::optional<std::int64_t> device_count;
};

/// What some clinfo printed.
struct Clinfo {
  /// The number that it announced, which a paste that is cut off does not reach.
  std::optional<std::int64_t> platform_count;
  std::vector<PastedPlatform> platforms;
  /// One that says that it is not available is `broken`.
  std::vector<DoctorDevice> devices;
  std::vector<PastedError> errors;
  /// Another run followed, and was not read.
  bool has_more_runs = false;
};

/// Reads the plain, `--raw`, `--list` and AMD formats by their labels alone, so line breaks may be lost.
Clinfo read_clinfo_text(const std::string& text);

/// Reads `--json`, with anything before and after it. Throws if it is cut off.
Clinfo read_clinfo_json(const std::string& text, const std::string& file);

/// The facts of a device that whydiff uses. Every format has its own labels for them.
enum class DeviceFact : std::uint8_t {
  name,
  type,
  vendor,
  version,
  driver_version,
  address,
  compute_units,
  available,
  float_flags,
  extensions,
};

/// The number that a value starts with.
std::optional<std::int64_t> count_in(const std::string& value);

void set_fact(DoctorDevice& device, DeviceFact fact, const std::string& value);

/// Each failed call that the text mentions.
std::vector<PastedError> errors_in(std::string_view text, const std::string& platform);

}  // namespace whydiff
