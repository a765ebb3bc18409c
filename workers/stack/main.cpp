// The worker with which `doctor` probes Vulkan and the layers above OpenCL. Each process opens one library.

#include <level_zero/ze_api.h>

#include <optional>

#include "onnxruntime/api.h"
#include "openvino/api.h"
#include "stack/layers.h"
#include "stack/vulkan.h"

namespace whydiff::worker {
namespace {

std::vector<std::string> devices_of(const Library& library, ze_driver_handle_t driver) {
  if (library.find<void()>("zeDeviceGet") == nullptr) return {};
  std::uint32_t count = 0;
  call(library, "zeDeviceGet", driver, &count, static_cast<ze_device_handle_t*>(nullptr));
  std::vector<ze_device_handle_t> devices(count);
  if (count > 0) call(library, "zeDeviceGet", driver, &count, devices.data());
  std::vector<std::string> names;
  for (ze_device_handle_t device : devices) {
    ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    call(library, "zeDeviceGetProperties", device, &properties);
    names.emplace_back(properties.name);
  }
  return names;
}

/// Replies with the number of `drivers`, and with their devices as names.
Message list_level_zero(const Library& library) {
  std::uint32_t count = 0;
  call(library, "zeDriverGet", &count, static_cast<ze_driver_handle_t*>(nullptr));
  std::vector<ze_driver_handle_t> drivers(count);
  if (count > 0) call(library, "zeDriverGet", &count, drivers.data());
  Message reply{"", {{"drivers", std::to_string(count)}}};
  for (ze_driver_handle_t driver : drivers) {
    for (const std::string& name : devices_of(library, driver)) reply.names.push_back(name);
  }
  return reply;
}

Message list_openvino(const std::string& path) {
  const OpenVinoApi api(path);
  OpenVinoApi::Version version;
  api.call("ov_get_openvino_version", &version);
  void* core = nullptr;
  api.call("ov_core_create", &core);
  OpenVinoApi::Devices devices;
  api.call("ov_core_get_available_devices", core, &devices);
  const std::string build = version.build;
  return {"", {{"version", build.substr(0, build.find('-'))}}, {}, {devices.names, devices.names + devices.size}};
}

Message list_onnxruntime(const std::string& path) {
  const Ort ort(path);
  char** names = nullptr;
  int count = 0;
  ort.check(ort->GetAvailableProviders(&names, &count));
  return {"", {{"version", ort.version()}}, {}, {names, names + count}};
}

/// Throws what would make Vulkan's loader skip the library.
Message inspect_vulkan_driver(const std::string& name) {
  const Library driver(name, Library::Binding::lazy);
  if (driver.find<void()>("vk_icdGetInstanceProcAddr") == nullptr &&
      driver.find<void()>("vkGetInstanceProcAddr") == nullptr)
    throw std::runtime_error("it has no function vk_icdGetInstanceProcAddr");
  return {};
}

class Stack {
 public:
  Message answer(const Message& request) {
    if (request.verb == "open") return {};
    if (request.verb == "load") return load(setting(request, "library"));
    if (request.verb == "vulkan-driver") return inspect_vulkan_driver(setting(request, "library"));
    if (!library_) throw std::runtime_error("no library is loaded");
    if (request.verb == "level-zero-drivers") return list_level_zero(*library_);
    if (request.verb == "onednn-count") return count_onednn_engines(*library_, request);
    if (request.verb == "onednn-run") return run_onednn_primitive(*library_, engine_);
    if (request.verb == "openvino-devices") return list_openvino(path_);
    if (request.verb == "onnxruntime-providers") return list_onnxruntime(path_);
    if (request.verb == "vulkan-version") return {"", {{"version", std::to_string(vulkan().version())}}};
    if (request.verb == "vulkan-devices") return vulkan().list_devices();
    if (request.verb == "vulkan-instance") {
      vulkan().create_instance();
    } else if (request.verb == "vulkan-open") {
      vulkan().create_device(std::stoul(setting(request, "device")));
    } else if (request.verb == "level-zero-init") {
      call(*library_, "zeInit", ze_init_flags_t{0});
    } else if (request.verb == "onednn-engine") {
      engine_ = create_onednn_engine(*library_, request);
    } else {
      throw std::runtime_error("the worker cannot " + request.verb);
    }
    return {};
  }

 private:
  Vulkan& vulkan() { return vulkan_ ? *vulkan_ : vulkan_.emplace(*library_); }

  Message load(const std::string& name) {
    path_ = library_.emplace(name, Library::Binding::lazy).path();
    return {"", {{"path", path_}}};
  }

  std::string path_;
  std::optional<Library> library_;
  std::optional<Vulkan> vulkan_;
  void* engine_ = nullptr;
};

}  // namespace
}  // namespace whydiff::worker

int main(int argc, char** argv) {
  whydiff::start_program(argc, argv);
  using namespace whydiff::worker;
  Stack stack;
  serve([&](const Message& request) -> Message {
    try {
      return stack.answer(request);
    } catch (const StatusError& error) {
      return {"", {{"refused", error.what()}, {"code", std::to_string(error.code)}}};
    }
  });
}
