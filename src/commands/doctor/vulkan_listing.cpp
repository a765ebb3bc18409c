#include "commands/doctor/vulkan_listing.h"

#include <algorithm>

#include "commands/doctor/stack_worker.h"
#include "commands/doctor/vulkan_manifests.h"

namespace whydiff {
namespace {

constexpr std::int64_t kInitializationFailed = -3;
constexpr std::int64_t kIncompatibleDriver = -9;

VulkanDevice device_in(const protocol::Message& reply, std::size_t position) {
  const std::string start = std::to_string(position) + ".";
  const auto fact = [&](const char* key) { return reply.settings.at(start + key); };
  const auto type = std::stoul(fact("type"));
  VulkanDevice device{reply.names[position],
                      type > static_cast<unsigned>(VulkanDevice::Type::cpu) ? VulkanDevice::Type::other
                                                                            : static_cast<VulkanDevice::Type>(type),
                      {static_cast<std::uint32_t>(std::stoul(fact("version")))},
                      fact("driver_name"),
                      fact("driver_version"),
                      fact("uuid")};
  for (const auto& [key, value] : reply.settings) {
    const std::string name = key.substr(key.rfind('.') + 1);
    if (key.starts_with(start + "has.")) device.features[name] = !value.empty();
    // Some drivers give the largest unsigned number for "no limit".
    if (key.starts_with(start + "limit.")) device.limits[name] = std::min<std::uint64_t>(std::stoull(value), INT64_MAX);
  }
  return device;
}

VulkanListing list_in(StackWorker& worker, const std::string& loader) {
  VulkanListing listing;
  listing.failure = worker.step(ProbeStep::initialise, [&] {
    worker.load(loader);
    worker.call({"vulkan-instance"}, "creating an instance");
  });
  if (!listing.failure) {
    listing.failure = worker.step(ProbeStep::list_devices, [&] {
      const protocol::Message reply = worker.call({"vulkan-devices"}, "listing devices");
      for (std::size_t i = 0; i < reply.names.size(); ++i) listing.devices.push_back(device_in(reply, i));
    });
  }
  const std::int64_t code = listing.failure ? listing.failure->code.value_or(0) : 0;
  if (code == kInitializationFailed || code == kIncompatibleDriver) listing.failure.reset();
  return listing;
}

}  // namespace

VulkanListing VulkanLoader::list(Environment variables) const {
  variables.insert(environment.begin(), environment.end());
  StackWorker worker(Layer::vulkan, timeout, variables);
  return list_in(worker, path);
}

VulkanListing VulkanLoader::open_devices(Environment variables) const {
  variables.insert(environment.begin(), environment.end());
  std::optional<StackWorker> worker(std::in_place, Layer::vulkan, timeout, variables);
  VulkanListing listing = list_in(*worker, path);
  for (std::size_t i = 0; i < listing.devices.size(); ++i) {
    if (!worker) list_in(worker.emplace(Layer::vulkan, timeout, variables), path);
    auto& failure = listing.devices[i].failure = worker->step(ProbeStep::create_device, [&] {
      worker->call({"vulkan-open", {{"device", std::to_string(i)}}}, "creating a device");
    });
    if (failure && failure->ended_worker()) worker.reset();
  }
  return listing;
}

Environment VulkanLoader::with_only(const Names& manifests) const {
  return {{version.is_before(kWithDriverFiles) ? "VK_ICD_FILENAMES" : "VK_DRIVER_FILES", joined(manifests, ":")}};
}

}  // namespace whydiff
