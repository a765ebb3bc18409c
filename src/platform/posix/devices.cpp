#include "platform/devices.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// The first byte of a PCI class.
constexpr unsigned kDisplayClass = 0x03;
constexpr unsigned kAcceleratorClass = 0x12;
constexpr unsigned kAmd = 0x1002;
constexpr unsigned kNvidia = 0x10de;

unsigned number_in(const fs::path& file) {
  unsigned number = 0;
  std::ifstream(file) >> std::hex >> number;
  return number;
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::error_code unreadable;
  std::vector<fs::path> entries{fs::directory_iterator(folder, unreadable), {}};
  std::ranges::sort(entries);
  return entries;
}

void add_device_file(const fs::path& path, unsigned vendor, Devices& devices) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  const group* owner = getgrgid(status.st_gid);
  const bool group_may = (status.st_mode & S_IRGRP) != 0 && (status.st_mode & S_IWGRP) != 0;
  const std::string name = owner == nullptr ? std::to_string(status.st_gid) : owner->gr_name;
  devices.files.push_back(
      {path, vendor, faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) != 0, group_may ? name : ""});
}

}  // namespace

Devices list_devices(const fs::path& root) {
  Devices devices;
  std::error_code unreadable;
  const std::vector<fs::path> cards = sorted_entries(root / "sys/bus/pci/devices");
  if (!cards.empty() && !fs::exists(root / "dev/dxg", unreadable)) {
    devices.cards.emplace();
    for (const fs::path& card : cards) {
      const unsigned kind = number_in(card / "class") >> 16;
      if (kind == kDisplayClass || kind == kAcceleratorClass)
        devices.cards->push_back({number_in(card / "vendor"), kind == kAcceleratorClass});
    }
  }
  for (const fs::path& node : sorted_entries(root / "dev/dri")) {
    if (!node.filename().string().starts_with("renderD")) continue;
    add_device_file(node, number_in(root / "sys/class/drm" / node.filename() / "device/vendor"), devices);
  }
  add_device_file(root / "dev/kfd", kAmd, devices);
  for (const char* file : {"nvidiactl", "nvidia0", "nvidia-uvm"})
    add_device_file(root / "dev" / file, kNvidia, devices);
  return devices;
}

bool may_hold_a_device() {
  std::error_code unknown;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd", unknown)) {
    std::error_code closed;
    const std::string file = fs::read_symlink(entry, closed);
    const auto is_named = [&](const char* start) { return file.starts_with(std::string("/dev/") + start); };
    const auto ordinary = {"null", "zero", "random", "urandom", "tty", "pts/", "shm/", "udmabuf"};
    if (is_named("") && std::ranges::none_of(ordinary, is_named)) return true;
  }
  return static_cast<bool>(unknown);
}

std::string registry_key_of(DriverApi /*api*/) { return ""; }

std::vector<DriverEntry> drivers_in_registry(DriverApi /*api*/) { return {}; }

}  // namespace whydiff
