#include "commands/doctor/devices.h"

#include <algorithm>
#include <set>

#include "commands/doctor/failure.h"

namespace whydiff {
namespace {

bool mentions(const std::string& text, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

bool is_software_renderer(const DoctorDevice& device) {
  return mentions(device.name, {"llvmpipe", "softpipe", "swiftshader", "basic render driver"});
}

bool is_emulator(const DoctorDevice& device) {
  // A software renderer that calls itself a CPU misleads nobody.
  return mentions(device.name + " " + device.platform, {"emulat", "simulator", "oclgrind"}) ||
         (device.type == "GPU" && is_software_renderer(device));
}

/// One platform lists each card once, so equal names there are equal cards.
bool is_same_processor(const DoctorDevice& a, const DoctorDevice& b) {
  if (a.platform_index == b.platform_index || a.type != b.type || a.name.empty() || b.name.empty()) return false;
  if (!a.address.empty() && !b.address.empty()) return a.address == b.address;
  // PoCL puts its own words before the processor's name.
  return a.name == b.name || (a.type == "CPU" && (a.name.ends_with("-" + b.name) || b.name.ends_with("-" + a.name)));
}

std::string source_of(const DoctorDevice& device) { return device.driver.empty() ? device.platform : device.driver; }

Finding duplicate_finding(const std::vector<DoctorDevice>& devices, const Shape& entries) {
  const DoctorDevice& first = devices[entries[0]];
  doctor_facts::DuplicateDevice duplicate{.name = first.name,
                                          .type = first.type,
                                          .entries = entries,
                                          .knows_drivers = !first.driver.empty(),
                                          .is_one_driver = true};
  bool has_addresses = true;
  for (const std::int64_t entry : entries) {
    const DoctorDevice& device = devices[entry];
    duplicate.listed_by.push_back(source_of(device));
    if (!device.library.empty()) duplicate.libraries.push_back(device.library);
    duplicate.is_one_driver &= device.platform == first.platform && device.driver_version == first.driver_version;
    has_addresses &= !device.address.empty();
  }
  duplicate.is_certain = duplicate.is_one_driver || has_addresses || first.type == "CPU";
  return doctor_finding(Cause::duplicate_device, duplicate);
}

Finding emulator_finding(const DoctorDevice& device, std::int64_t entry) {
  return doctor_finding(Cause::emulator,
                        doctor_facts::EmulatedDevice{entry, device.name, device.platform, device.library});
}

}  // namespace

std::vector<Finding> find_phantom_devices(std::vector<DoctorDevice>& devices) {
  std::vector<Finding> findings;
  for (std::size_t first = 0; first < devices.size(); ++first) {
    if (devices[first].duplicate_of) continue;
    Shape entries{static_cast<std::int64_t>(first)};
    // Of two equal cards under two drivers, each has one partner on the other platform.
    std::set<std::int64_t> platforms;
    for (std::size_t other = first + 1; other < devices.size(); ++other) {
      if (devices[other].duplicate_of || !is_same_processor(devices[first], devices[other])) continue;
      if (!platforms.insert(devices[other].platform_index).second) continue;
      devices[other].duplicate_of = first;
      entries.push_back(other);
    }
    if (entries.size() > 1) findings.push_back(duplicate_finding(devices, entries));
  }
  for (std::size_t entry = 0; entry < devices.size(); ++entry) {
    DoctorDevice& device = devices[entry];
    device.is_emulator = is_emulator(device);
    if (device.is_emulator && !device.duplicate_of) findings.push_back(emulator_finding(device, entry));
  }
  return findings;
}

std::int64_t count_processors(const std::vector<DoctorDevice>& devices) {
  const auto runs_on_cpu = [](const DoctorDevice& device) {
    return device.type == "CPU" || device.is_emulator || is_software_renderer(device);
  };
  const auto is_card = [&](const DoctorDevice& device) { return !runs_on_cpu(device) && !device.duplicate_of; };
  return std::ranges::count_if(devices, is_card) + std::int64_t{std::ranges::any_of(devices, runs_on_cpu)};
}

}  // namespace whydiff
