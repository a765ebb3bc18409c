#pragma once

#include <string>
#include <vector>

#include "findings/facts/loaders.h"

namespace whydiff {

/// The first loader with VK_DRIVER_FILES and VK_ADD_DRIVER_FILES.
constexpr VulkanVersion kWithDriverFiles = VulkanVersion::of(1, 3, 207);

struct VulkanRegistry {
  /// Those that the loader reads, in the order of its folders.
  std::vector<VulkanManifest> manifests;
  /// Those that conda installs where its own loader does not look.
  std::vector<VulkanManifest> overlooked;
  /// The one that replaces the search, if any.
  std::string variable;
};

/// Leaves out the manifests that are for programs of another word size, and those that a filter turns off.
VulkanRegistry find_vulkan_manifests(const std::string& loader, VulkanVersion version);

}  // namespace whydiff
