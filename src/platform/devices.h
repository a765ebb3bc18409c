#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What the system knows of accelerators and their drivers, without loading any.
namespace whydiff {

struct Card {
  /// PCI's number for its maker.
  unsigned vendor = 0;
  /// Compute cards without a display call themselves so.
  bool is_accelerator = false;
};

/// A file through which work reaches a GPU. Windows has none.
struct DeviceFile {
  std::string path;
  unsigned vendor = 0;
  bool is_denied = false;
  /// The group that may open it, if one may.
  std::string group;
};

struct Devices {
  /// Nothing where the bus cannot be seen, as under WSL.
  std::optional<std::vector<Card>> cards;
  std::vector<DeviceFile> files;
};

/// Linux's /sys and /dev are sought below `root`.
Devices list_devices(const std::filesystem::path& root);

/// False if it is plain that this process has reached no accelerator.
bool may_hold_a_device();

/// An entry of Windows' registry.
struct DriverEntry {
  /// OpenCL's library, or Vulkan's manifest.
  std::string file;
  std::string key;
  /// Loaders skip a value that is not the DWORD 0.
  bool is_enabled = true;
};

enum class DriverApi : std::uint8_t { opencl, vulkan };

/// The key for drivers that belong to no adapter.
std::string registry_key_of(DriverApi api);
/// Those of the adapters that are present, and then that key's, as Khronos's loaders read them. Linux has none.
std::vector<DriverEntry> drivers_in_registry(DriverApi api);

}  // namespace whydiff
