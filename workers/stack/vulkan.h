#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

#include "stack/layers.h"

namespace whydiff::worker {

/// Vulkan, through its loader. The order of calls is that of the members.
class Vulkan {
 public:
  explicit Vulkan(const Library& loader) : loader_(loader) {}

  /// The loader's own version of the API. It loads no driver.
  std::uint32_t version() const;
  void create_instance();
  /// Replies with each device's name, and with its facts under "POSITION.KEY". A feature's key starts with "has.", and
  /// a limit's with "limit.", before the name that Vulkan gives it.
  Message list_devices();
  /// With one queue that can compute.
  void create_device(std::size_t position) const;

 private:
  const Library& loader_;
  VkInstance instance_ = VK_NULL_HANDLE;
  std::vector<VkPhysicalDevice> devices_;
};

}  // namespace whydiff::worker
