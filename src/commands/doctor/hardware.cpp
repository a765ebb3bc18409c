#include "commands/doctor/hardware.h"

#include <algorithm>

#include "platform/devices.h"
#include "platform/system.h"

namespace whydiff {

bool Hardware::has(Vendor vendor) const { return gpus && std::ranges::count(*gpus, vendor) > 0; }

Hardware survey_hardware(const std::filesystem::path& root) {
  const Devices devices = list_devices(root);
  Hardware hardware{.has_device_files = kOnWindows || !devices.files.empty()};
  if (devices.cards) hardware.gpus.emplace();
  for (const Card& card : devices.cards.value_or(std::vector<Card>())) {
    const auto vendor = static_cast<Vendor>(card.vendor);
    // Intel's accelerators are not GPUs.
    if (!card.is_accelerator || (vendor == Vendor::amd && !kOnWindows)) hardware.gpus->push_back(vendor);
  }
  for (const DeviceFile& file : devices.files) {
    if (file.is_denied) hardware.denied.push_back({file.path, static_cast<Vendor>(file.vendor), file.group});
  }
  return hardware;
}

Vendor vendor_named(const std::string& name) {
  constexpr std::pair<std::string_view, Vendor> kWords[] = {
      {"nvidia", Vendor::nvidia},     {"cuda", Vendor::nvidia},        {"tensorrt", Vendor::nvidia},
      {"nvopencl", Vendor::nvidia},   {"amdocl", Vendor::amd},         {"rocm", Vendor::amd},
      {"migraphx", Vendor::amd},      {"advanced micro", Vendor::amd}, {"amd", Vendor::amd},
      {"igdrcl", Vendor::intel},      {"intel(r)", Vendor::intel},     {"intel ", Vendor::intel},
      {"ze_intel_gpu", Vendor::intel}};
  const std::string lower = lower_case(name) + " ";
  for (const auto& [word, vendor] : kWords) {
    if (lower.find(word) != std::string::npos) return vendor;
  }
  return Vendor::unknown;
}

std::optional<UnreachableGpu> unreachable_gpu(const Hardware& hardware, Vendor vendor) {
  for (const DeniedFile& file : hardware.denied) {
    if (vendor == Vendor::unknown || file.vendor == vendor) return UnreachableGpu{vendor, file, true};
  }
  if (vendor == Vendor::unknown || !hardware.has(vendor)) return std::nullopt;
  return UnreachableGpu{vendor, std::nullopt, hardware.has_device_files};
}

}  // namespace whydiff
