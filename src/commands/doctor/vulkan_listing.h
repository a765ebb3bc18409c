#pragma once

#include <optional>
#include <vector>

#include "findings/vulkan_device.h"
#include "platform/process.h"

namespace whydiff {

struct VulkanListing {
  std::vector<VulkanDevice> devices;
  /// The codes with which the loader says that no driver has a device are no failure.
  std::optional<ProbeFailure> failure;
};

/// The installed Vulkan loader. Each question gets a worker of its own.
struct VulkanLoader {
  std::string path;
  VulkanVersion version;
  double timeout = 0;
  /// Variables for every question.
  Environment environment;

  VulkanListing list(Environment variables = {}) const;
  /// Lists the devices, and creates a logical device on each.
  VulkanListing open_devices(Environment variables) const;
  /// The variable with which it reads only these manifests.
  Environment with_only(const Names& manifests) const;
};

}  // namespace whydiff
