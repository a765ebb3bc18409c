#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "findings/finding.h"

namespace whydiff {

/// PCI's numbers.
enum class Vendor : std::uint16_t { unknown = 0, amd = 0x1002, nvidia = 0x10de, intel = 0x8086 };

/// A GPU's device file that this user may not open.
struct DeniedFile {
  std::string path;
  Vendor vendor = Vendor::unknown;
  /// The group whose members may, or "" if none may.
  std::string group;
};

/// What the system says of its GPUs, without any driver.
struct Hardware {
  /// The vendor of each. Nothing where the bus cannot be seen, as under WSL.
  std::optional<std::vector<Vendor>> gpus;
  bool has_device_files = false;
  std::vector<DeniedFile> denied;

  bool has(Vendor vendor) const;
  bool lacks(Vendor vendor) const { return vendor != Vendor::unknown && gpus && !has(vendor); }
};

Hardware survey_hardware(const std::filesystem::path& root = "/");

/// The maker of the GPUs that a library, provider or device of this name is for.
Vendor vendor_named(const std::string& name);

/// Why `subject`, which is for this vendor's GPUs, finds none although one is there. Nothing if none seems to be.
std::optional<Finding> unreachable_gpu(const Hardware& hardware, Vendor vendor, const std::string& subject);

}  // namespace whydiff
