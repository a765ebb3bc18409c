#include "runtime/providers.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "platform/file.h"
#include "platform/folders.h"
#include "platform/library.h"
#include "runtime/locate.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kFilePrefix = kOnWindows ? "onnxruntime_providers_" : "libonnxruntime_providers_";
constexpr std::string_view kFileSuffix = kOnWindows ? ".dll" : ".so";

/// A plugin may take its name from us, and ONNX Runtime's optimiser knows these by their exact spelling.
const Names kSpellings = split("CPU CUDA Tensorrt NvTensorRTRTX WebGpu QNN OpenVINO MIGraphX VitisAI CANN", ' ');

/// The same for "nv_tensorrt_rtx" and "NvTensorRTRTX".
std::string key_of(const std::string& name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
  return key;
}

std::string spelt(const std::string& name) {
  const std::string own = name.substr(0, lower_case(name).find("executionprovider"));
  const auto known = std::ranges::find(kSpellings, key_of(own), key_of);
  return known == kSpellings.end() ? own : *known;
}

PluginLibrary plugin_at(const fs::path& file) {
  std::string name = file.filename().string();
  name.erase(0, name.starts_with(kFilePrefix) ? kFilePrefix.size() : 0);
  name.resize(std::min({name.find('.'), name.find("_plugin"), name.size()}));
  return {spelt(name), normal_path(file).string()};
}

/// Such a library is a part of one build of the runtime, and crashes another.
bool calls_into_its_build(const fs::path& library) {
  if (!std::ifstream(library)) return true;
  const File file = File::open(library.string());
  if (file.size() == 0) return false;
  const std::shared_ptr<const std::byte> bytes = file.map(0, file.size());
  return std::string_view(reinterpret_cast<const char*>(bytes.get()), file.size()).find("Provider_GetHost") !=
         std::string_view::npos;
}

/// In the folder itself, and in the packages there. Only those of this `name`, unless it is empty.
void add_plugins_in(const fs::path& place, const std::string& name, std::vector<PluginLibrary>& plugins) {
  Paths folders = entries_of(place, "onnxruntime_");
  folders.insert(folders.begin(), place);
  for (const fs::path& folder : folders) {
    for (const fs::path& file : entries_of(folder, kFilePrefix)) {
      const PluginLibrary plugin = plugin_at(file);
      std::error_code unreadable;
      if (plugin.name == "shared" || (!name.empty() && key_of(plugin.name) != key_of(name)) ||
          std::ranges::count(plugins, plugin.name, &PluginLibrary::name) > 0 ||
          file.filename().string().find(kFileSuffix) == std::string::npos || !fs::is_regular_file(file, unreadable)) {
        continue;
      }
      if (entries_of(folder, library_file("onnxruntime")).empty() || !calls_into_its_build(file))
        plugins.push_back(plugin);
    }
  }
}

std::vector<PluginLibrary> installed(const Spec& spec, const std::string& name) {
  std::vector<PluginLibrary> plugins;
  for (const fs::path& place : places_around(find_library(spec))) add_plugins_in(place, name, plugins);
  return plugins;
}

PluginLibrary chosen_plugin(const Spec& spec, const std::string& name, const std::string& path) {
  std::vector<PluginLibrary> found;
  std::error_code unreadable;
  if (fs::is_regular_file(path, unreadable)) {
    found.push_back(plugin_at(path));
  } else if (!path.empty()) {
    for (const fs::path& place : places_below(path)) add_plugins_in(place, "", found);
  }
  const auto named = std::ranges::find_if(found, [&](const auto& each) { return key_of(each.name) == key_of(name); });
  if (named != found.end()) return *named;
  if (found.empty()) {
    throw Error("in \"{}\", there is no plugin at {}. Give the path of a {}NAME{}, or of its package's folder.",
                spec.text, path, kFilePrefix, kFileSuffix);
  }
  const auto is_known = [](const std::string& each) { return std::ranges::count(kSpellings, each) > 0; };
  if (found.size() == 1 && !is_known(found[0].name)) return {name.empty() ? found[0].name : name, found[0].path};
  if (found.size() == 1 && !is_known(name)) return found[0];
  Names names(found.size());
  std::ranges::transform(found, names.begin(), &PluginLibrary::name);
  throw Error("in \"{}\", {} holds the plugin for {}. Name that after ort:, or give another plugin.", spec.text, path,
              joined(names, " and for "));
}

std::string how_to_install(const std::string& provider) {
  static const std::map<std::string, std::string> kPackages{
      {"CUDA", "onnxruntime-gpu[cuda,cudnn]"},
      {"Tensorrt", "onnxruntime-gpu[cuda,cudnn]"},
      {"NvTensorRTRTX", "onnxruntime-ep-nv-tensorrt-rtx"},
      {"OpenVINO", "onnxruntime-ep-openvino"},
      {"QNN", "onnxruntime-qnn"},
      {"WebGpu", "onnxruntime-ep-webgpu"},
  };
  const auto package = kPackages.find(provider);
  return package == kPackages.end() ? "install a build or a plugin that has it"
                                    : fmt::format("run `pip install '{}'`", package->second);
}

}  // namespace

ProviderChoice provider_of(const Spec& spec) {
  const auto [name, device] = cut_at(':', spec.device);
  if (!name.empty()) return {spelt(name), device};
  const auto plugin = spec.options.find("plugin");
  if (plugin == spec.options.end()) return {"CPU", device};
  return {(spec.is_remote() ? plugin_at(plugin->second) : chosen_plugin(spec, "", plugin->second)).name, device};
}

std::vector<PluginLibrary> installed_plugins(const Spec& spec) {
  return spec.is_remote() ? std::vector<PluginLibrary>() : installed(spec, "");
}

std::optional<PluginLibrary> find_plugin(const Spec& spec) {
  const std::string name = provider_of(spec).name;
  if (spec.options.contains("plugin")) return chosen_plugin(spec, name, spec.options.at("plugin"));
  if (name.empty() || name == "CPU") return std::nullopt;
  const std::vector<PluginLibrary> plugins = installed(spec, name);
  return plugins.empty() ? std::nullopt : std::optional(plugins.front());
}

Environment provider_environment(const Spec& spec) {
  const std::string provider = key_of(provider_of(spec).name);
  if (provider.find("cuda") == std::string::npos && provider.find("tensorrt") == std::string::npos) return {};
  // The loader picks by each library's major version, so the layouts of several CUDA releases can all be offered.
  Names folders;
  for (const fs::path& place : places_around(find_library(spec))) {
    Paths candidates{place / "tensorrt_libs"};
    for (const fs::path& package : entries_of(place / "nvidia", "")) {
      candidates.insert(candidates.end() - 1, kOnWindows ? package / "bin" : package / "lib");
      if (kOnWindows) candidates.insert(candidates.end() - 1, package / "bin/x86_64");
    }
    if (!entries_of(place / "torch/lib", kOnWindows ? "cu" : "libcu").empty())
      candidates.push_back(place / "torch/lib");
    for (const fs::path& folder : candidates) {
      const std::string path = normal_path(folder).string();
      const bool has_libraries = !entries_of(folder, kOnWindows ? "" : "lib").empty();
      if (has_libraries && std::ranges::count(folders, path) == 0) folders.push_back(path);
    }
  }
  if (folders.empty()) return {};
  if (const std::string given = environment_variable(kLibraryPathVariable); !given.empty()) folders.push_back(given);
  return {{kLibraryPathVariable, joined(folders, {&kListSeparator, 1})}};
}

std::string remedy_for_provider(const std::string& words) {
  const auto has = [&](const char* mark) { return words.find(mark) != std::string::npos; };
  if (has("get a WebGPU adapter")) {
    return " WebGPU needs Vulkan's loader, libvulkan.so.1, and a driver. See `whydiff doctor`.";
  }
  if (has("invalid ort_version_supported")) {
    return " The plugin is newer than the runtime. Run `pip install --upgrade onnxruntime`.";
  }
  const std::size_t end = words.find(": cannot open shared object file");
  if (end == std::string::npos) return "";
  const std::string missing = words.substr(words.rfind(' ', end) + 1);
  if (missing.starts_with("libcuda.so") || missing.starts_with("libnvidia-"))
    return " That is a part of NVIDIA's driver. Install it, or give the container the GPU.";
  if (missing.starts_with("libnvinfer") || missing.starts_with("libnvonnxparser")) {
    return " Install TensorRT of that major version, as with NVIDIA's tensorrt-cu13-libs from pip.";
  }
  if (missing.starts_with("libcu") || missing.starts_with("libnvrtc"))
    return " Run `pip install 'onnxruntime-gpu[cuda,cudnn]'`.";
  return " Install that library, or put its folder in LD_LIBRARY_PATH.";
}

void refuse_provider(const Spec& spec, const std::string& version, const std::string& lacks, const Names& instead) {
  using Lack = MissingProvider::Lack;
  const auto [name, device] = provider_of(spec);
  const auto refusal = [&](Lack lack, const std::string& reason) {
    return MissingProvider(fmt::format("{} failed while starting: {}", spec.text, reason), lack);
  };
  if (lacks == "provider") {
    Names names = instead;
    for (const PluginLibrary& plugin : installed_plugins(spec)) {
      if (std::ranges::count(names, plugin.name) == 0) names.push_back(plugin.name);
    }
    throw refusal(Lack::provider,
                  fmt::format("this ONNX Runtime has no execution provider \"{}\"; it has {}. Choose one of those, or "
                              "{}. Name a build in another place with lib=PATH, and a plugin with plugin=PATH.",
                              cut_at(':', spec.device).first, joined(names, ", "), how_to_install(name)));
  }
  if (lacks == "plugin_api") {
    throw refusal(Lack::plugin_api,
                  fmt::format("{} is a plugin, and ONNX Runtime {} is too old to load one. Run `pip install --upgrade "
                              "onnxruntime`, or name a later release with lib=PATH.",
                              name, version));
  }
  if (!instead.empty()) {
    throw refusal(Lack::device, fmt::format("the {} plugin has no device \"{}\" here. Choose one of: {}.", name, device,
                                            joined(instead, ", ")));
  }
  throw refusal(Lack::device,
                fmt::format("the {} plugin finds no device here. Check its driver with `whydiff doctor`.{}", name,
                            name == "WebGpu" ? " To run on a software adapter such as Mesa's lavapipe, set "
                                               "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1."
                                             : ""));
}

}  // namespace whydiff
