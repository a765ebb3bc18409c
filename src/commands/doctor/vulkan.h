#pragma once

#include <vector>

#include "commands/doctor/layers.h"

namespace whydiff {

struct VulkanProbe {
  LayerProbe layer{{Layer::vulkan}};
  std::vector<DoctorDriver> drivers;
  std::vector<VulkanDevice> devices;
};

/// The devices are those that the installed loader lists. Showing it each manifest alone explains what is missing.
VulkanProbe probe_vulkan(const LayerContext& context);

}  // namespace whydiff
