#include "doctor/clinfo.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <variant>

#include "doctor/thresholds.h"

namespace whydiff {
namespace {

enum class Mark : std::uint8_t {
  platform_count,
  platform_name,
  device_count,
  listed_platform,
  listed_device,
  single_precision,
  denormals,
  fma,
  /// What follows names devices again, or ones that are not there.
  end,
  offline_devices,
  /// Only ends the value before it.
  other,
};

struct Label {
  std::string_view text;
  std::variant<Mark, DeviceFact> meaning;
};

/// With line breaks lost, a value ends at the next label, so every label that can follow a useful one is here too.
const std::vector<Label>& labels() {
  static const std::vector<Label> kLabels = [] {
    std::vector<Label> all;
    const auto add = [&](std::variant<Mark, DeviceFact> meaning, std::initializer_list<std::string_view> texts) {
      for (const std::string_view text : texts) all.push_back({text, meaning});
    };
    add(Mark::platform_count, {"Number of platforms", "#PLATFORMS"});
    add(Mark::platform_name, {"Platform Name", "CL_PLATFORM_NAME"});
    add(Mark::device_count, {"Number of devices", "#DEVICES"});
    add(Mark::listed_platform, {"Platform #"});
    add(Mark::listed_device, {"`-- Device #", "+-- Device #", "-- Device #", "Device #"});
    add(Mark::single_precision,
        {"Single-precision Floating-point support", "Single precision floating point capability"});
    add(Mark::denormals, {"Denormals", "Denorms"});
    add(Mark::fma, {"IEEE754-2008 fused multiply-add"});
    add(Mark::end, {"NULL platform behavior", "ICD loader properties", "CL_ICDL_NAME"});
    add(Mark::offline_devices, {"Number of offine devices", "Number of offline devices", "#OFFDEVICES"});
    add(DeviceFact::name, {"Device Name", "CL_DEVICE_NAME", "Name:"});
    add(DeviceFact::type, {"Device Type", "CL_DEVICE_TYPE "});
    add(DeviceFact::vendor, {"Device Vendor", "CL_DEVICE_VENDOR", "Vendor:"});
    add(DeviceFact::version, {"Device Version", "CL_DEVICE_VERSION", "Version:"});
    add(DeviceFact::driver_version, {"Driver Version", "CL_DRIVER_VERSION", "Driver version:"});
    add(DeviceFact::address, {"Device Topology (AMD)", "Device Topology (NV)", "Device PCI bus info (KHR)",
                              "Device Topology:", "CL_DEVICE_TOPOLOGY_AMD", "CL_DEVICE_PCI_BUS_INFO_KHR"});
    add(DeviceFact::compute_units, {"Max compute units", "CL_DEVICE_MAX_COMPUTE_UNITS"});
    add(DeviceFact::available, {"Device Available", "CL_DEVICE_AVAILABLE", "Available:"});
    add(DeviceFact::float_flags, {"CL_DEVICE_SINGLE_FP_CONFIG"});
    add(DeviceFact::extensions, {"Device Extensions", "CL_DEVICE_EXTENSIONS", "Extensions:"});
    add(Mark::other, {"Platform Vendor",
                      "Platform Version",
                      "Platform Profile",
                      "Platform Extensions",
                      "Platform ID",
                      "Device Vendor ID",
                      "Vendor ID",
                      "Device UUID",
                      "Driver UUID",
                      "Valid Device LUID",
                      "Device Numeric Version",
                      "Device OpenCL C",
                      "Device Board Name",
                      "Board name",
                      "Device Profile",
                      "Profile:",
                      "Compiler Available",
                      "Linker Available",
                      "Max clock frequency",
                      "Max work",
                      "Global memory size",
                      "Device Extensions with Version",
                      "Double-precision Floating-point support",
                      "CL_PLATFORM_",
                      "CL_DEVICE_VENDOR_ID",
                      "CL_DEVICE_UUID",
                      "CL_DEVICE_NUMERIC_VERSION",
                      "CL_DEVICE_OPENCL_C",
                      "CL_DEVICE_DOUBLE_FP_CONFIG",
                      "CL_DEVICE_EXTENSIONS_WITH_VERSION",
                      "ERROR:"});
    // The longest label at a place wins.
    std::ranges::stable_sort(all, std::greater(), [](const Label& label) { return label.text.size(); });
    return all;
  }();
  return kLabels;
}

/// Every run of white space becomes one space, or one line break if it held one. --raw's "[POCL/0]" starts a line.
std::string normalised(const std::string& text) {
  constexpr std::size_t kLongestPrefix = 24;
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    char letter = text[i];

    if (letter == '[') {
      const std::string_view prefix = std::string_view(text).substr(i, kLongestPrefix);
      const std::size_t end = prefix.find_first_of("] ");
      if (end != std::string_view::npos && prefix[end] == ']' && prefix.find('/') < end) letter = '\n', i += end;
    }
    const bool is_break = letter == '\n' || letter == '\r';
    if (!is_break && letter != ' ' && letter != '\t') {
      result += letter;
    } else if (result.ends_with(' ') || result.ends_with('\n')) {
      if (is_break) result.back() = '\n';
    } else {
      result += is_break ? '\n' : ' ';
    }
  }
  return result;
}

bool starts_with_digit(const std::string& text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

std::optional<std::int64_t> count_in(const std::string& value) {
  return starts_with_digit(value) ? std::optional(std::strtoll(value.c_str(), nullptr, 10)) : std::nullopt;
}

class Reader {
 public:
  /// `span` is all the text between this label and the next.
  void read(const Label& label, std::string_view span) {
    const std::size_t first = std::min(span.find_first_not_of(": \n"), span.size());
    std::string value(span.substr(first, span.find('\n', first) - first));
    // A quoted reply puts ">" before each line.
    value.erase(value.find_last_not_of(" >") + 1);
    if (const auto* mark = std::get_if<Mark>(&label.meaning)) {
      read(*mark, value);
    } else if (!has_ended_ && !is_offline_) {
      const auto fact = std::get<DeviceFact>(label.meaning);
      // A list of extensions is long enough to be wrapped.
      read(fact, fact == DeviceFact::extensions ? std::string(span) : value);
    }
    if (has_ended_) return;
    for (const PastedError& error : errors_in(span, platform_name_)) {
      result.errors.push_back(error);
      // This is how AMD's clinfo ends on a platform that has no device.
      if (error.call == "clGetDeviceIDs" && error.code == kDeviceNotFound) start_platform(0);
    }
  }

  Clinfo result;

 private:
  void read(Mark mark, const std::string& value) {
    const bool starts_run = mark == Mark::platform_count ? starts_with_digit(value)
                                                         : mark == Mark::listed_platform && value.starts_with("0:");
    if (starts_run && mark == Mark::platform_count && !result.platform_count) {
      // The full output says more than a list before it.
      result = {.errors = std::move(result.errors)};
      is_in_device_ = has_ended_ = false;
    } else if (starts_run && (result.platform_count || !result.platforms.empty())) {
      result.has_more_runs = has_ended_ = true;
    }
    if (has_ended_) return;
    DoctorDevice* device = is_in_device_ && !is_offline_ ? &result.devices.back() : nullptr;
    const std::string after_number = value.substr(std::min(value.find(": ") + 2, value.size()));
    switch (mark) {
      case Mark::platform_count:
        if (starts_run) result.platform_count = count_in(value);
        break;
      case Mark::platform_name: platform_name_ = value, is_in_device_ = false; break;
      case Mark::device_count: start_platform(count_in(value)); break;
      case Mark::listed_platform: platform_name_ = after_number, start_platform(0); break;
      case Mark::listed_device:
        if (result.platforms.empty() || result.platform_count) break;
        result.platforms.back().device_count = result.platforms.back().device_count.value_or(0) + 1;
        read(DeviceFact::name, after_number);
        break;
      case Mark::denormals:
        if (device && is_single_) device->advertised.denormals = value.starts_with("Yes");
        break;
      case Mark::fma:
        if (device && is_single_) device->advertised.fma = value.starts_with("Yes");
        break;
      case Mark::end: has_ended_ = true; break;
      case Mark::offline_devices: is_offline_ = true; break;
      case Mark::single_precision:
      case Mark::other: break;
    }
    if (mark != Mark::denormals) is_single_ = mark == Mark::single_precision;
  }

  void start_platform(std::optional<std::int64_t> device_count) {
    result.platforms.push_back({platform_name_, device_count});
    is_in_device_ = is_offline_ = false;
    devices_of_platform_ = 0;
  }

  /// Some formats give the name first and some the type, so a device starts when either comes again.
  void read(DeviceFact fact, const std::string& value) {
    if (result.platforms.empty() || result.devices.size() > kMaxPastedDevices) return;
    const bool starts = fact == DeviceFact::name   ? !is_in_device_ || has_name_
                        : fact == DeviceFact::type ? !is_in_device_ || !result.devices.back().type.empty()
                                                   : false;
    if (starts) {
      // Filtered through grep, the output has nothing between the last device and the names that are repeated after it.
      is_in_device_ = ++devices_of_platform_ <= result.platforms.back().device_count.value_or(kMaxPastedDevices);
      if (!is_in_device_) return;
      result.devices.push_back({.platform = platform_name_, .platform_index = std::ssize(result.platforms) - 1});
      has_name_ = false;
    }
    has_name_ |= fact == DeviceFact::name;
    if (is_in_device_) set_fact(result.devices.back(), fact, value);
  }

  std::string platform_name_;
  std::int64_t devices_of_platform_ = 0;
  bool is_in_device_ = false;
  bool has_name_ = false;
  bool is_single_ = false;
  bool is_offline_ = false;
  bool has_ended_ = false;
};

/// "0000:01:00.0", from "PCI-E, 0000:01:00.0", "PCI-E, 01:00.0" or AMD's decimal "PCI[ B#1, D#0, F#0 ]".
std::string address_in(const std::string& value) {
  int domain = 0;
  int bus = 0;
  int slot = 0;
  int function = 0;
  const auto* text = value.c_str();
  const auto hex = [](int& number) { return reinterpret_cast<unsigned*>(&number); };
  if (std::sscanf(text, "PCI-E, %4x:%2x:%2x.%1x", hex(domain), hex(bus), hex(slot), hex(function)) != 4) {
    domain = 0;
    if (std::sscanf(text, "PCI-E, %2x:%2x.%1x", hex(bus), hex(slot), hex(function)) != 3 &&
        std::sscanf(text, "PCI[ B#%4d, D#%3d, F#%1d", &bus, &slot, &function) != 3) {
      return "";
    }
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus & 0xff, slot, function);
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
  const auto code_at = [&](std::size_t at) { return std::atoi(std::string(text.substr(at, 6)).c_str()); };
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

Clinfo read_clinfo_text(const std::string& text) {
  const std::string plain = normalised(text);
  const std::string_view all = plain;
  // In AMD's format this is the end of a name such as "FPGA Emulation Device", and then the label "Vendor:".
  const std::string_view no_label = all.find("Device Type: CL_") == std::string_view::npos ? "" : "Device Vendor";
  Reader reader;
  constexpr Label kStart{"", Mark::other};
  const Label* open = &kStart;
  std::size_t value_start = 0;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const auto label = std::ranges::find_if(labels(), [&](const Label& each) {
      return each.text[0] == all[at] && all.substr(at).starts_with(each.text) && each.text != no_label;
    });
    if (label == labels().end()) continue;
    reader.read(*open, all.substr(value_start, at - value_start));
    open = &*label;
    value_start = at + label->text.size();
    at = value_start - 1;
  }
  reader.read(*open, all.substr(value_start));
  return reader.result;
}

}  // namespace whydiff
