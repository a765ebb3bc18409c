#include "commands/doctor/clinfo.h"

#include <algorithm>
#include <variant>

#include "commands/doctor/thresholds.h"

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
    add(Mark::other, {"Platform Vendor", "Platform Version", "Platform Profile", "Platform Extensions", "Platform ID"});
    add(Mark::other, {"Device Vendor ID", "Device UUID", "Driver UUID", "Valid Device LUID", "Device Numeric Version",
                      "Device OpenCL C", "Device Board Name", "Device Profile", "Device Extensions with Version"});
    add(Mark::other, {"Compiler Available", "Linker Available", "Max clock frequency", "Max work", "Global memory size",
                      "Double-precision Floating-point support", "Vendor ID", "Board name", "Profile:", "ERROR:"});
    add(Mark::other, {"CL_PLATFORM_", "CL_DEVICE_VENDOR_ID", "CL_DEVICE_UUID", "CL_DEVICE_NUMERIC_VERSION",
                      "CL_DEVICE_OPENCL_C", "CL_DEVICE_DOUBLE_FP_CONFIG", "CL_DEVICE_EXTENSIONS_WITH_VERSION"});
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
    const bool starts_run = mark == Mark::platform_count ? count_in(value).has_value()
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

}  // namespace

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
