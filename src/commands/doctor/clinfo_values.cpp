#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "commands/doctor/clinfo.h"

namespace whydiff {
namespace {

/// "0000:01:00.0", from "PCI-E, 0000:01:00.0", "PCI-E, 01:00.0" or AMD's decimal "PCI[ B#1, D#0, F#0 ]".
std::string address_in(const std::string& value) {
  const bool is_decimal = value.starts_with("PCI[");
  if (!is_decimal && !value.starts_with("PCI-E, ")) return "";
  const Names fields = is_decimal ? split(value.substr(0, value.find(']')), '#') : split(split(value, ' ')[1], ':');
  std::vector<long> numbers;
  for (std::size_t i = is_decimal ? 1 : 0; i < fields.size(); ++i) {
    for (const std::string& digits : split(fields[i], '.')) {
      numbers.push_back(std::strtol(digits.c_str(), nullptr, is_decimal ? 10 : 16));
    }
  }
  if (numbers.size() == 3) numbers.insert(numbers.begin(), 0);
  if (numbers.size() != 4) return "";
  // AMD's clinfo prints the bus as a signed byte.
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1] & 0xff, numbers[2], numbers[3]);
}

/// The kind that the value names first.
std::string type_in(const std::string& value) {
  const std::string lower = lower_case(value);
  // AMD's clinfo spells it ACCRLERATOR.
  const std::pair<std::size_t, const char*> kinds[] = {{lower.find("custom"), "other"},
                                                       {lower.find("cpu"), "CPU"},
                                                       {lower.find("gpu"), "GPU"},
                                                       {lower.find("acc"), "accelerator"}};
  return std::ranges::min_element(kinds, {}, [](const auto& kind) { return kind.first; })->second;
}

}  // namespace

std::optional<std::int64_t> count_in(const std::string& value) {
  if (value.empty() || value[0] < '0' || value[0] > '9') return std::nullopt;
  return std::strtoll(value.c_str(), nullptr, 10);
}

void set_fact(DoctorDevice& device, DeviceFact fact, const std::string& value) {
  // In place of an answer, clinfo prints its error in angle brackets.
  if (value.starts_with('<')) return;
  const auto has = [&](std::string_view word) { return value.find(word) != std::string::npos; };
  switch (fact) {
    case DeviceFact::name: device.name = value; break;
    case DeviceFact::type: device.type = type_in(value); break;
    case DeviceFact::vendor: device.vendor = value; break;
    case DeviceFact::version: device.version = value; break;
    case DeviceFact::driver_version: device.driver_version = value; break;
    case DeviceFact::address:
      if (device.address.empty()) device.address = address_in(value);
      break;
    case DeviceFact::compute_units: device.compute_units = count_in(value).value_or(0); break;
    case DeviceFact::available:
      if (value.starts_with("No") || value.starts_with("CL_FALSE") || value == "false") device.health = Health::broken;
      break;
    case DeviceFact::float_flags:
      device.advertised.denormals = has("CL_FP_DENORM");
      device.advertised.fma = has("CL_FP_FMA");
      break;
    case DeviceFact::extensions:
      device.advertised.f16 = has("cl_khr_fp16");
      device.advertised.f64 = has("cl_khr_fp64") || has("cl_amd_fp64");
      break;
  }
}

std::vector<PastedError> errors_in(std::string_view text, const std::string& platform) {
  constexpr std::string_view kPlain = " : error -";
  constexpr std::size_t kLongestCall = 80;
  std::vector<PastedError> errors;
  const auto code_at = [&](std::size_t at) {
    return static_cast<int>(std::strtol(std::string(text.substr(at, 6)).c_str(), nullptr, 10));
  };
  // "<printDevices:12: number of devices : error -6>"
  for (std::size_t at = text.find(kPlain); at != std::string_view::npos; at = text.find(kPlain, at + 1)) {
    const std::string_view before = text.substr(0, at).substr(at - std::min(at, kLongestCall));
    const std::size_t colon = before.rfind(": ");
    if (colon != std::string_view::npos)
      errors.push_back({platform, std::string(before.substr(colon + 2)), code_at(at + kPlain.size() - 1)});
  }
  // AMD's "ERROR: clGetDeviceIDs(-1)", after its label.
  const std::size_t bracket = text.substr(0, kLongestCall).find("(-");
  if (text.starts_with(" cl") && bracket != std::string_view::npos && text.find(' ', 1) > bracket) {
    errors.push_back({platform, std::string(text.substr(1, bracket - 1)), code_at(bracket + 1)});
  }
  return errors;
}

}  // namespace whydiff
