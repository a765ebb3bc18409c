#include "commands/doctor/vulkan_users.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "commands/doctor/failure.h"

namespace whydiff {
namespace {

using Use = VulkanUse::Kind;
using Type = VulkanDevice::Type;

constexpr VulkanVersion kLeastForLlamaCpp = VulkanVersion::of(1, 2);
constexpr VulkanVersion kLeastForDawn = VulkanVersion::of(1, 1);
constexpr const char* kHalfStorage = "storageBuffer16BitAccess";

/// All that does not depend on the other devices.
VulkanUse use_of(const VulkanDevice& device, VulkanVersion loader, VulkanVersion least, Names needed) {
  if (loader.is_before(least)) return {Use::old_loader};
  if (device.version.is_before(least)) return {Use::old_device};
  std::erase_if(needed, [&](const std::string& feature) { return device.has(feature); });
  if (!needed.empty()) return {Use::missing_features, needed};
  return {Use::used, {}, device.has("shaderFloat16") && device.has(kHalfStorage)};
}

Names needs_of_dawn(const VulkanDevice& device) {
  Names needed{"robustBufferAccess",
               "fragmentStoresAndAtomics",
               "fullDrawIndexUint32",
               "depthBiasClamp",
               "imageCubeArray",
               "independentBlend",
               "sampleRateShading",
               "shaderUniformBufferArrayDynamicIndexing",
               "shaderStorageBufferArrayDynamicIndexing",
               "shaderSampledImageArrayDynamicIndexing",
               "shaderStorageImageArrayDynamicIndexing"};
  if (!device.has("textureCompressionETC2") || !device.has("textureCompressionASTC_LDR"))
    needed.emplace_back("textureCompressionBC");
  return needed;
}

/// The positions that the variable lists. With one that does not exist, llama.cpp takes no device.
std::vector<bool> named_for_llama_cpp(std::string list, std::size_t count) {
  std::ranges::replace(list, ',', ' ');
  std::vector<bool> is_named(count);
  std::istringstream positions(list);
  for (std::size_t position = 0; positions >> position;) {
    if (position >= count) return std::vector<bool>(count);
    is_named[position] = true;
  }
  return is_named;
}

/// Every integrated or discrete GPU that will do, else the first device that is no CPU.
std::vector<bool> found_by_llama_cpp(const std::vector<VulkanDevice>& devices) {
  std::vector<bool> is_found(devices.size());
  std::transform(devices.begin(), devices.end(), is_found.begin(), [](const VulkanDevice& device) {
    return (device.type == Type::integrated_gpu || device.type == Type::discrete_gpu) && device.has(kHalfStorage);
  });
  const auto first = std::ranges::find_if_not(devices, &VulkanDevice::is_software);
  if (std::ranges::count(is_found, true) == 0 && first != devices.end()) is_found[first - devices.begin()] = true;
  return is_found;
}

}  // namespace

void predict_uses(std::vector<VulkanDevice>& devices, VulkanVersion loader) {
  const std::optional<std::string> named = find_variable("GGML_VK_VISIBLE_DEVICES");
  const std::vector<bool> is_taken = named ? named_for_llama_cpp(*named, devices.size()) : found_by_llama_cpp(devices);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    VulkanDevice& device = devices[i];
    device.webgpu = use_of(device, loader, kLeastForDawn, needs_of_dawn(device));
    if (device.webgpu.kind == Use::used && device.is_software() &&
        environment_variable("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") != "1")
      device.webgpu.kind = Use::software;

    VulkanUse& use = device.llama_cpp = use_of(device, loader, kLeastForLlamaCpp, {kHalfStorage});
    use.f16 &= !find_variable("GGML_VK_DISABLE_F16");
    if (use.kind != Use::used) continue;
    if (!is_taken[i]) use.kind = device.is_software() ? Use::software : Use::passed_over;
    for (std::size_t other = 0; other < devices.size() && !named; ++other) {
      if (other != i && is_taken[i] && is_taken[other] && devices[other].uuid == device.uuid)
        use.kind = Use::one_of_several;
    }
  }
}

}  // namespace whydiff
