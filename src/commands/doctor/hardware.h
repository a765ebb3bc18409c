#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "findings/facts/doctor.h"

namespace whydiff {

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

/// For a driver of this vendor's GPUs that lists none. Nothing if none seems to be there.
std::optional<UnreachableGpu> unreachable_gpu(const Hardware& hardware, Vendor vendor);

}  // namespace whydiff
