#include "commands/doctor/hardware.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// The first byte of a PCI class. Compute cards without a display call themselves accelerators.
constexpr unsigned kDisplayClass = 0x03;
constexpr unsigned kAcceleratorClass = 0x12;

unsigned number_in(const fs::path& file) {
  unsigned number = 0;
  std::ifstream(file) >> std::hex >> number;
  return number;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code unreadable;
  std::vector<fs::path> entries{fs::directory_iterator(folder, unreadable), {}};
  std::ranges::sort(entries);
  return entries;
}

void add_device_file(const fs::path& path, Vendor vendor, Hardware& hardware) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  hardware.has_device_files = true;
  if (faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return;
  const group* owner = getgrgid(status.st_gid);
  const bool group_may = (status.st_mode & S_IRGRP) != 0 && (status.st_mode & S_IWGRP) != 0;
  const std::string name = owner == nullptr ? std::to_string(status.st_gid) : owner->gr_name;
  hardware.denied.push_back({path, vendor, group_may ? name : ""});
}

}  // namespace

bool Hardware::has(Vendor vendor) const { return gpus && std::ranges::count(*gpus, vendor) > 0; }

Hardware survey_hardware(const fs::path& root) {
  Hardware hardware;
  std::error_code unreadable;
  const std::vector<fs::path> cards = entries_of(root / "sys/bus/pci/devices");
  if (!cards.empty() && !fs::exists(root / "dev/dxg", unreadable)) {
    hardware.gpus.emplace();
    for (const fs::path& card : cards) {
      const unsigned kind = number_in(card / "class") >> 16;
      const auto vendor = static_cast<Vendor>(number_in(card / "vendor"));
      // Intel's accelerators are not GPUs.
      if (kind == kDisplayClass || (kind == kAcceleratorClass && vendor == Vendor::amd))
        hardware.gpus->push_back(vendor);
    }
  }
  for (const fs::path& node : entries_of(root / "dev/dri")) {
    if (!node.filename().string().starts_with("renderD")) continue;
    const unsigned vendor = number_in(root / "sys/class/drm" / node.filename() / "device/vendor");
    add_device_file(node, static_cast<Vendor>(vendor), hardware);
  }
  add_device_file(root / "dev/kfd", Vendor::amd, hardware);
  for (const char* file : {"nvidiactl", "nvidia0", "nvidia-uvm"})
    add_device_file(root / "dev" / file, Vendor::nvidia, hardware);
  return hardware;
}

Vendor vendor_named(const std::string& name) {
  constexpr std::pair<std::string_view, Vendor> kWords[] = {
      {"nvidia", Vendor::nvidia},      {"cuda", Vendor::nvidia},  {"tensorrt", Vendor::nvidia},
      {"amdocl", Vendor::amd},         {"rocm", Vendor::amd},     {"migraphx", Vendor::amd},
      {"advanced micro", Vendor::amd}, {"amd", Vendor::amd},      {"igdrcl", Vendor::intel},
      {"intel(r)", Vendor::intel},     {"intel ", Vendor::intel}, {"ze_intel_gpu", Vendor::intel}};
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
