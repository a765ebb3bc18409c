#include "stack/vulkan.h"

#include <algorithm>
#include <set>

namespace whydiff::worker {
namespace {

/// Calls one of the loader's functions, with the types that the header gives it.
#define VK_FUNCTION(loader, name) (loader).get<std::remove_pointer_t<PFN_##name>>(#name)
#define VK_CALL(loader, name, ...) check(VK_FUNCTION(loader, name)(__VA_ARGS__), #name)

void check(VkResult status, const char* function) {
  if (status < 0) throw StatusError(function, status);
}

/// VK_KHR_cooperative_matrix is newer than the headers that some distributions have.
struct CooperativeMatrixFeatures {
  std::uint32_t sType = 1000506000;
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE;
  VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

/// Asks one device only for the structures that it knows. The others stay zero.
class Questions {
 public:
  Questions(const Library& loader, VkPhysicalDevice device, std::uint32_t loader_version)
      : loader_(loader), device_(device) {
    VK_FUNCTION(loader, vkGetPhysicalDeviceProperties)(device, &properties);
    VK_FUNCTION(loader, vkGetPhysicalDeviceFeatures)(device, &features);
    version_ = std::min(properties.apiVersion, loader_version);
    std::uint32_t count = 0;
    VK_CALL(loader, vkEnumerateDeviceExtensionProperties, device, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> listed(count);
    VK_CALL(loader, vkEnumerateDeviceExtensionProperties, device, nullptr, &count, listed.data());
    for (const VkExtensionProperties& each : listed) extensions_.insert(each.extensionName);
  }

  /// `since` is the version of Vulkan that took the extension in.
  template <typename Struct>
  Struct feature(Struct asked, std::uint32_t since, const char* extension = "") const {
    VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &asked};
    if (knows(since, extension)) VK_FUNCTION(loader_, vkGetPhysicalDeviceFeatures2)(device_, &all);
    return asked;
  }
  template <typename Struct>
  Struct property(Struct asked, std::uint32_t since, const char* extension = "") const {
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &asked};
    if (knows(since, extension)) VK_FUNCTION(loader_, vkGetPhysicalDeviceProperties2)(device_, &all);
    return asked;
  }

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceFeatures features{};

 private:
  bool knows(std::uint32_t since, const char* extension) const {
    return version_ >= VK_API_VERSION_1_1 && (version_ >= since || extensions_.contains(extension));
  }

  const Library& loader_;
  VkPhysicalDevice device_;
  std::uint32_t version_ = 0;
  std::set<std::string> extensions_;
};

#define HAS(from, name) facts["has." #name] = (from).name != VK_FALSE ? "yes" : ""
#define LIMIT(from, name) facts["limit." #name] = std::to_string((from).name)

void add_arithmetic(const Questions& ask, protocol::Settings& facts) {
  const auto small = ask.feature(
      VkPhysicalDeviceShaderFloat16Int8Features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES},
      VK_API_VERSION_1_2, "VK_KHR_shader_float16_int8");
  HAS(small, shaderFloat16);
  HAS(small, shaderInt8);
  HAS(ask.features, shaderFloat64);
  HAS(ask.feature(VkPhysicalDevice16BitStorageFeatures{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES},
                  VK_API_VERSION_1_1),
      storageBuffer16BitAccess);
  constexpr const char* kDotProduct = "VK_KHR_shader_integer_dot_product";
  const VkPhysicalDeviceShaderIntegerDotProductFeatures dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  HAS(ask.feature(dot, VK_API_VERSION_1_3, kDotProduct), shaderIntegerDotProduct);
  const VkPhysicalDeviceShaderIntegerDotProductProperties fast_dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  HAS(ask.property(fast_dot, VK_API_VERSION_1_3, kDotProduct), integerDotProduct4x8BitPackedSignedAccelerated);
  HAS(ask.feature(CooperativeMatrixFeatures{}, UINT32_MAX, "VK_KHR_cooperative_matrix"), cooperativeMatrix);
  const auto controls =
      ask.property(VkPhysicalDeviceFloatControlsProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES},
                   VK_API_VERSION_1_2, "VK_KHR_shader_float_controls");
  HAS(controls, shaderDenormPreserveFloat16);
  HAS(controls, shaderDenormPreserveFloat32);
  HAS(controls, shaderDenormFlushToZeroFloat16);
  HAS(controls, shaderDenormFlushToZeroFloat32);
  HAS(controls, shaderRoundingModeRTEFloat16);
  HAS(controls, shaderRoundingModeRTEFloat32);
  HAS(controls, shaderRoundingModeRTZFloat16);
  HAS(controls, shaderRoundingModeRTZFloat32);
  HAS(controls, shaderSignedZeroInfNanPreserveFloat16);
  HAS(controls, shaderSignedZeroInfNanPreserveFloat32);
}

/// WebGPU draws too, and asks for these whatever a program does with it.
void add_graphics(const VkPhysicalDeviceFeatures& features, protocol::Settings& facts) {
  HAS(features, robustBufferAccess);
  HAS(features, fragmentStoresAndAtomics);
  HAS(features, fullDrawIndexUint32);
  HAS(features, depthBiasClamp);
  HAS(features, imageCubeArray);
  HAS(features, independentBlend);
  HAS(features, sampleRateShading);
  HAS(features, shaderUniformBufferArrayDynamicIndexing);
  HAS(features, shaderStorageBufferArrayDynamicIndexing);
  HAS(features, shaderSampledImageArrayDynamicIndexing);
  HAS(features, shaderStorageImageArrayDynamicIndexing);
  HAS(features, textureCompressionBC);
  HAS(features, textureCompressionETC2);
  HAS(features, textureCompressionASTC_LDR);
}

void add_limits(const Questions& ask, protocol::Settings& facts) {
  LIMIT(ask.properties.limits, maxStorageBufferRange);
  LIMIT(ask.properties.limits, maxComputeSharedMemorySize);
  LIMIT(ask.properties.limits, maxComputeWorkGroupInvocations);
  LIMIT(ask.property(VkPhysicalDeviceSubgroupProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES},
                     VK_API_VERSION_1_1),
        subgroupSize);
  const VkPhysicalDeviceMaintenance3Properties memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  LIMIT(ask.property(memory, VK_API_VERSION_1_1), maxMemoryAllocationSize);
}

protocol::Settings facts_of(const Questions& ask) {
  const auto driver =
      ask.property(VkPhysicalDeviceDriverProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES},
                   VK_API_VERSION_1_2, "VK_KHR_driver_properties");
  const auto identity =
      ask.property(VkPhysicalDeviceIDProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES}, VK_API_VERSION_1_1);
  std::string uuid;
  for (const std::uint8_t byte : identity.deviceUUID) uuid += std::to_string(byte) + ".";
  protocol::Settings facts{{"type", std::to_string(ask.properties.deviceType)},
                           {"version", std::to_string(ask.properties.apiVersion)},
                           {"driver_name", driver.driverName},
                           {"driver_version", driver.driverInfo},
                           {"uuid", uuid}};
  add_arithmetic(ask, facts);
  add_graphics(ask.features, facts);
  add_limits(ask, facts);
  return facts;
}

}  // namespace

std::uint32_t Vulkan::version() const {
  std::uint32_t version = VK_API_VERSION_1_0;
  if (loader_.find<void()>("vkEnumerateInstanceVersion") != nullptr)
    VK_CALL(loader_, vkEnumerateInstanceVersion, &version);
  return version;
}

void Vulkan::create_instance() {
  const VkApplicationInfo program{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = version()};
  const VkInstanceCreateInfo wishes{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &program};
  VK_CALL(loader_, vkCreateInstance, &wishes, nullptr, &instance_);
}

Message Vulkan::list_devices() {
  std::uint32_t count = 0;
  VK_CALL(loader_, vkEnumeratePhysicalDevices, instance_, &count, nullptr);
  devices_.resize(count);
  if (count > 0) VK_CALL(loader_, vkEnumeratePhysicalDevices, instance_, &count, devices_.data());
  devices_.resize(count);
  Message reply;
  for (VkPhysicalDevice device : devices_) {
    const Questions ask(loader_, device, version());
    for (const auto& [key, value] : facts_of(ask))
      reply.settings[std::to_string(reply.names.size()) + "." + key] = value;
    reply.names.emplace_back(ask.properties.deviceName);
  }
  return reply;
}

void Vulkan::create_device(std::size_t position) const {
  VkPhysicalDevice physical = devices_.at(position);
  std::uint32_t count = 0;
  VK_FUNCTION(loader_, vkGetPhysicalDeviceQueueFamilyProperties)(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  VK_FUNCTION(loader_, vkGetPhysicalDeviceQueueFamilyProperties)(physical, &count, families.data());
  const auto computes = std::ranges::find_if(
      families, [](const VkQueueFamilyProperties& family) { return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  if (computes == families.end()) throw std::runtime_error("it has no queue that can compute");
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = static_cast<std::uint32_t>(computes - families.begin()),
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo wishes{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  VkDevice device = VK_NULL_HANDLE;
  VK_CALL(loader_, vkCreateDevice, physical, &wishes, nullptr, &device);
}

}  // namespace whydiff::worker
