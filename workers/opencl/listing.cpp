#include <array>
#include <cstdio>

#include "opencl/verbs.h"

namespace whydiff::worker::opencl {
namespace {

/// A driver that claims more platforms or devices has returned garbage.
constexpr cl_uint kMostObjects = 1024;

/// Asks for the count and then for the objects. `none` is the code that means that there are none.
template <typename Object, typename Ask>
std::vector<Object> objects_from(const char* function, cl_int none, Ask ask) {
  cl_uint count = 0;
  const cl_int status = ask(0, nullptr, &count);
  if (status == none) return {};
  check(status, function);
  if (count > kMostObjects) throw std::runtime_error(std::string(function) + " counted " + std::to_string(count));
  std::vector<Object> objects(count);
  if (count > 0) check(ask(count, objects.data(), nullptr), function);
  return objects;
}

template <typename Function, typename Object>
std::string text_of(Function* function, Object object, cl_uint what) {
  if (function == nullptr) return "";
  return text_from([&](auto... rest) { return function(object, what, rest...); });
}

template <typename Value>
Value value_of(cl_device_id device, cl_device_info what) {
  auto* function = table_of(device).clGetDeviceInfo;
  Value value{};
  return function != nullptr && function(device, what, sizeof value, &value, nullptr) == CL_SUCCESS ? value : Value{};
}

std::string type_of(cl_device_id device) {
  const auto type = value_of<cl_device_type>(device, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "GPU";
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "CPU";
  return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? "accelerator" : "other";
}

/// What tells two cards of one model apart, or "" if the driver does not say.
std::string address_of(cl_device_id device, const std::string& extensions) {
  if (extensions.find("cl_khr_pci_bus_info") == std::string::npos) return "";
  const auto bus = value_of<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus, bus.pci_device,
                bus.pci_function);
  return text.data();
}

protocol::Settings facts_of(cl_device_id device) {
  const auto text = [&](cl_device_info what) { return text_of(table_of(device).clGetDeviceInfo, device, what); };
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  return {{"name", text(CL_DEVICE_NAME)},
          {"vendor", text(CL_DEVICE_VENDOR)},
          {"version", text(CL_DEVICE_VERSION)},
          {"driver_version", text(CL_DRIVER_VERSION)},
          {"extensions", extensions},
          {"type", type_of(device)},
          {"address", address_of(device, extensions)},
          {"compute_units", std::to_string(value_of<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS))},
          {"float_flags", std::to_string(value_of<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG))},
          {"profile", text(CL_DEVICE_PROFILE)}};
}

/// A reply lists the objects' positions in `names`, and has their facts under "POSITION.KEY".
void add_object(Message& reply, std::size_t position, const protocol::Settings& facts) {
  reply.names.push_back(std::to_string(position));
  for (const auto& [key, value] : facts) reply.settings[reply.names.back() + "." + key] = value;
}

}  // namespace

Message list_platforms(State& state, const Message& request) {
  const char* function = loader_functions ? "clGetPlatformIDs" : "clIcdGetPlatformIDsKHR";
  Message reply;
  for (cl_platform_id platform : objects_from<cl_platform_id>(
           function, CL_PLATFORM_NOT_FOUND_KHR, state.drivers.at(std::stoul(setting(request, "driver"))))) {
    const auto text = [&](cl_uint what) { return text_of(table_of(platform).clGetPlatformInfo, platform, what); };
    add_object(reply, state.platforms.size(),
               {{"name", text(CL_PLATFORM_NAME)},
                {"vendor", text(CL_PLATFORM_VENDOR)},
                {"version", text(CL_PLATFORM_VERSION)},
                {"extensions", text(CL_PLATFORM_EXTENSIONS)},
                {"suffix", text(CL_PLATFORM_ICD_SUFFIX_KHR)},
                {"library", state.has_dispatch_tables ? library_with(&drivers_table_of(platform)) : ""}});
    state.platforms.push_back(platform);
  }
  return reply;
}

Message list_devices(State& state, const Message& request) {
  cl_platform_id platform = state.platforms.at(std::stoul(setting(request, "platform")));
  auto* list = required(table_of(platform).clGetDeviceIDs, "clGetDeviceIDs");
  const auto ask = [&](auto... rest) { return list(platform, CL_DEVICE_TYPE_ALL, rest...); };
  Message reply;
  for (cl_device_id device : objects_from<cl_device_id>("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, ask)) {
    add_object(reply, state.devices.size(), facts_of(device));
    state.devices.push_back(device);
  }
  return reply;
}

}  // namespace whydiff::worker::opencl
