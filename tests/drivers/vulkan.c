// A Vulkan driver with one device that can do nothing but describe itself. Macros put a fault in:
//   FAULT_AT="vkCreateDevice"   the call that has it, or "dlopen"
//   FAULT='return -2'           what happens there
// NAME, TYPE, VERSION, UUID and DEVICES change what it lists. STORAGE, F16, MATRICES and ROBUST take features away.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vk_icd.h>

#ifndef FAULT_AT
#define FAULT_AT ""
#define FAULT
#endif
#ifndef NAME
#define NAME "Paper GPU"
#endif
#ifndef TYPE
#define TYPE VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
#endif
#ifndef VERSION
#define VERSION VK_API_VERSION_1_3
#endif
#ifndef UUID
#define UUID NAME
#endif
#ifndef DEVICES
#define DEVICES 1
#endif
#ifndef STORAGE
#define STORAGE 1
#endif
#ifndef F16
#define F16 1
#endif
#ifndef MATRICES
#define MATRICES 1
#endif
#ifndef ROBUST
#define ROBUST 1
#endif

enum { kCooperativeMatrixFeatures = 1000506000 };

static VkResult step(const char* call) {
  if (strcmp(call, FAULT_AT) == 0) {
    FAULT;
  }
  return VK_SUCCESS;
}

__attribute__((constructor)) static void on_load(void) { step("dlopen"); }

static void* new_object(void) {
  void* object = malloc(sizeof(VK_LOADER_DATA));
  set_loader_magic_value(object);
  return object;
}

static VkResult nothing(void) { return VK_SUCCESS; }

static VkResult create(const char* call, void** out) {
  VkResult status = step(call);
  if (status == VK_SUCCESS) *out = new_object();
  return status;
}

static VkResult CreateInstance(void* wishes, void* allocator, void** out) { return create("vkCreateInstance", out); }

static VkResult CreateDevice(void* device, void* wishes, void* allocator, void** out) {
  return create("vkCreateDevice", out);
}

static VkResult EnumerateInstanceVersion(uint32_t* version) {
  *version = VK_API_VERSION_1_3;
  return VK_SUCCESS;
}

static VkResult EnumerateInstanceExtensionProperties(void* layer, uint32_t* count, void* out) {
  *count = 0;
  return VK_SUCCESS;
}

static VkResult EnumerateDeviceExtensionProperties(void* device, void* layer, uint32_t* count,
                                                   VkExtensionProperties* out) {
  if (out && *count && MATRICES) *out = (VkExtensionProperties){"VK_KHR_cooperative_matrix"};
  *count = MATRICES;
  return VK_SUCCESS;
}

static VkResult EnumeratePhysicalDevices(void* instance, uint32_t* count, void** out) {
  static void* device;
  if (!device) device = new_object();
  if (out && DEVICES) *out = device;
  *count = DEVICES;
  return step("vkEnumeratePhysicalDevices");
}

static void GetPhysicalDeviceProperties(void* device, VkPhysicalDeviceProperties* out) {
  *out = (VkPhysicalDeviceProperties){.apiVersion = VERSION, .deviceType = TYPE, .deviceName = NAME};
}

static void GetPhysicalDeviceProperties2(void* device, VkPhysicalDeviceProperties2* out) {
  GetPhysicalDeviceProperties(device, &out->properties);
  for (VkBaseOutStructure* next = out->pNext; next; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)
      strncpy((char*)((VkPhysicalDeviceIDProperties*)next)->deviceUUID, UUID, VK_UUID_SIZE);
  }
}

static void GetPhysicalDeviceFeatures(void* device, VkPhysicalDeviceFeatures* out) {
  for (size_t i = 0; i < sizeof *out / sizeof(VkBool32); ++i) ((VkBool32*)out)[i] = VK_TRUE;
  out->robustBufferAccess = ROBUST;
}

static void GetPhysicalDeviceFeatures2(void* device, VkPhysicalDeviceFeatures2* out) {
  GetPhysicalDeviceFeatures(device, &out->features);
  for (VkBaseOutStructure* next = out->pNext; next; next = next->pNext) {
    VkBool32* first = (VkBool32*)(next + 1);
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES) *first = STORAGE;
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES) *first = F16;
    if (next->sType == kCooperativeMatrixFeatures) *first = VK_TRUE;
  }
}

static void GetPhysicalDeviceQueueFamilyProperties(void* device, uint32_t* count, VkQueueFamilyProperties* out) {
  if (out) *out = (VkQueueFamilyProperties){VK_QUEUE_COMPUTE_BIT, 1};
  *count = 1;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  *version = 5;
  return VK_SUCCESS;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
#define GIVE(function) \
  if (strcmp(name, "vk" #function) == 0) return (PFN_vkVoidFunction)function
  GIVE(CreateInstance);
  GIVE(CreateDevice);
  GIVE(EnumerateInstanceVersion);
  GIVE(EnumerateInstanceExtensionProperties);
  GIVE(EnumerateDeviceExtensionProperties);
  GIVE(EnumeratePhysicalDevices);
  GIVE(GetPhysicalDeviceProperties);
  GIVE(GetPhysicalDeviceProperties2);
  GIVE(GetPhysicalDeviceFeatures);
  GIVE(GetPhysicalDeviceFeatures2);
  GIVE(GetPhysicalDeviceQueueFamilyProperties);
  if (strcmp(name, "vkGetDeviceProcAddr") == 0) return (PFN_vkVoidFunction)vk_icdGetInstanceProcAddr;
  // The loader calls these whenever a driver has them.
  if (strstr(name, "DeviceGroups") || strstr(name, "Debug")) return NULL;
  return (PFN_vkVoidFunction)nothing;
}
