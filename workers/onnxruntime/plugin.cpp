#include "onnxruntime/plugin.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "onnxruntime/providers.h"
#include "platform/devices.h"

namespace whydiff::worker {
namespace fs = std::filesystem;
namespace {

constexpr int kFirstWithPlugins = 22;

}  // namespace

bool Plugin::is_supported_by(const Ort& ort) { return ort.has_api(kFirstWithPlugins); }

std::vector<std::string> Plugin::devices() const {
  std::vector<std::string> names(devices_.size());
  std::ranges::transform(devices_, names.begin(), &Device::name);
  return names;
}

std::string Plugin::hardware() const {
  // WebGPU picks its adapter by itself, and takes a software one if the GPU that was chosen has no driver.
  return chosen_->type == "CPU" || !may_hold_a_device() ? "CPU" : chosen_->description;
}

#if ORT_API_VERSION < 22

Plugin::Plugin(const Ort& ort, OrtEnv* environment, const std::string&, const std::string&, const std::string&)
    : ort_(ort), environment_(environment) {
  throw std::runtime_error("whydiff was built with an onnxruntime_c_api.h before 1.22; rebuild it with a later one");
}

void Plugin::append_to(OrtSessionOptions*, protocol::Settings) const {}

#else

namespace {

/// A wheel cannot hold links, so it may have libx.so.1.7.1 where libx.so.1 is sought. Once loaded, that is found.
void load_with_neighbours(const fs::path& folder, const std::function<void()>& load) {
  for (std::string tried;;) {
    try {
      return load();
    } catch (const std::runtime_error& error) {
      const std::string message = error.what();
      const std::size_t end = message.find(": cannot open shared object file");
      if (end == std::string::npos) throw;
      const std::size_t start = message.rfind(' ', end) + 1;
      const std::string missing = message.substr(start, end - start);
      const auto found = std::find_if(fs::directory_iterator(folder), {}, [&](const fs::directory_entry& entry) {
        return entry.path().filename().string().starts_with(missing + ".");
      });
      if (missing == tried || found == fs::directory_iterator()) throw;
      tried = missing;
      load_with_neighbours(folder, [&] { const Library neighbour(found->path().string()); });
    }
  }
}

std::vector<const OrtEpDevice*> all_devices(const Ort& ort, OrtEnv* environment) {
  const OrtEpDevice* const* devices = nullptr;
  std::size_t count = 0;
  ort.check(ort->GetEpDevices(environment, &devices, &count));
  return {devices, devices + count};
}

std::string type_of(const Ort& ort, const OrtHardwareDevice* device) {
  const OrtHardwareDeviceType type = ort->HardwareDevice_Type(device);
  if (type == OrtHardwareDeviceType_CPU) return "CPU";
  return type == OrtHardwareDeviceType_GPU ? "GPU" : "NPU";
}

std::string description_of(const Ort& ort, const OrtHardwareDevice* device) {
  if (const char* said = ort->GetKeyValue(ort->HardwareDevice_Metadata(device), "Description")) return said;
  const std::string vendor = ort->HardwareDevice_Vendor(device);
  return vendor + (vendor.empty() ? "" : " ") + type_of(ort, device);
}

}  // namespace

Plugin::Plugin(const Ort& ort, OrtEnv* environment, const std::string& name, const std::string& path,
               const std::string& wanted)
    : ort_(ort), environment_(environment) {
  const std::vector<const OrtEpDevice*> built_in = all_devices(ort, environment);
  load_with_neighbours(fs::path(path).parent_path(), [&] {
    ort.check(ort->RegisterExecutionProviderLibrary(environment, long_name(name).c_str(), fs::path(path).c_str()));
  });
  std::vector<const OrtEpDevice*> added = all_devices(ort, environment);
  std::erase_if(added, [&](const OrtEpDevice* device) { return std::ranges::count(built_in, device) > 0; });
  if (added.empty()) return;
  // A library may hold several providers.
  const auto named = std::ranges::find_if(added, [&](const OrtEpDevice* device) {
    return lower_case(ort->EpDevice_EpName(device)) == lower_case(long_name(name));
  });
  const std::string provider = ort->EpDevice_EpName(named == added.end() ? added.front() : *named);
  provider_ = short_name(provider);
  for (const std::string type : {"NPU", "GPU", "CPU"}) {
    int number = 0;
    for (const OrtEpDevice* device : added) {
      const OrtHardwareDevice* hardware = ort->EpDevice_Device(device);
      if (ort->EpDevice_EpName(device) != provider || type_of(ort, hardware) != type) continue;
      devices_.push_back(
          {device, type, description_of(ort, hardware), number == 0 ? type : type + "." + std::to_string(number)});
      ++number;
    }
  }
  const auto chosen = std::ranges::find_if(devices_, [&](const Device& device) {
    return wanted.empty() || lower_case(wanted) == lower_case(device.name) ||
           lower_case(wanted) == lower_case(device.name + ".0");
  });
  if (chosen != devices_.end()) chosen_ = &*chosen;
}

void Plugin::append_to(OrtSessionOptions* session, protocol::Settings options) const {
  // QNN has a default backend for each type of device but the CPU, where its package holds only the NPU's simulator.
  if (provider_ == "QNN" && chosen_->type == "CPU" && !options.contains("backend_path")) {
    options.emplace("backend_type", "htp");
  }
  const KeysAndValues given(options);
  const auto* device = static_cast<const OrtEpDevice*>(chosen_->handle);
  ort_.check(ort_->SessionOptionsAppendExecutionProvider_V2(session, environment_, &device, 1, given.keys.data(),
                                                            given.values.data(), given.keys.size()));
}

#endif

}  // namespace whydiff::worker
