#include "commands/doctor/vulkan_manifests.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "commands/doctor/failure.h"
#include "platform/devices.h"
#include "platform/folders.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

/// The first loader with VK_LOADER_DRIVERS_SELECT and VK_LOADER_DRIVERS_DISABLE.
constexpr VulkanVersion kWithFilters = VulkanVersion::of(1, 3, 234);
/// A manifest has a few lines.
constexpr std::size_t kMaxManifestBytes = std::size_t{1} << 16;

std::string text_in(const nlohmann::json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

/// Nothing if it is for programs of another word size.
std::optional<VulkanManifest> read_manifest(const fs::path& path, const std::string& variable) {
  const auto broken = [&](ManifestProblem problem) { return VulkanManifest{path.string(), variable, "", problem}; };
  std::error_code error;
  if (!fs::exists(path, error)) return broken(ManifestProblem::absent);
  std::ifstream file;
  if (fs::is_regular_file(path, error)) file.open(path, std::ios::binary);
  if (!file.is_open()) return broken(ManifestProblem::unreadable);
  std::string bytes(kMaxManifestBytes, '\0');
  bytes.resize(file.read(bytes.data(), bytes.size()).gcount());
  const auto document = nlohmann::json::parse(bytes, nullptr, false);
  if (!document.is_object()) return broken(ManifestProblem::not_json);
  if (text_in(document, "file_format_version").empty()) return broken(ManifestProblem::no_format_version);
  if (!document.contains("ICD")) return broken(ManifestProblem::no_library);
  const nlohmann::json& driver = document["ICD"];
  const fs::path library = text_in(driver, "library_path");
  if (library.empty()) return broken(ManifestProblem::no_library);
  if (text_in(driver, "api_version").empty()) return broken(ManifestProblem::no_api_version);
  if (text_in(driver, "library_arch") == (sizeof(void*) * CHAR_BIT == 64 ? "32" : "64")) return std::nullopt;
  return VulkanManifest{path.string(), variable,
                        (library.has_parent_path() ? path.parent_path() / library : library).string()};
}

/// `place` is a manifest or a folder of them.
void add_manifests(const fs::path& place, const std::string& variable, std::vector<VulkanManifest>& manifests) {
  std::error_code error;
  std::vector<fs::path> files{fs::directory_iterator(place, error), {}};
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".json"; });
  std::ranges::sort(files);
  if (place.extension() == ".json" || (!variable.empty() && !place.empty() && !fs::exists(place, error)))
    files = {place};
  for (const fs::path& file : files) {
    const auto is_same = [&](const VulkanManifest& known) { return fs::equivalent(known.path, file, error); };
    if (std::ranges::any_of(manifests, is_same)) continue;
    if (const auto manifest = read_manifest(file, variable)) manifests.push_back(*manifest);
  }
}

void add_named(const char* variable, std::vector<VulkanManifest>& manifests) {
  for (const std::string& place : list_in_variable(variable)) add_manifests(place, variable, manifests);
}

Names standard_folders(const fs::path& prefix) {
  const auto chosen = [](const char* variable, const std::string& fallback) {
    return environment_variable(variable).empty() ? fallback : environment_variable(variable);
  };
  const std::string home = environment_variable("HOME");
  return split(joined({chosen("XDG_CONFIG_HOME", home + "/.config"), chosen("XDG_CONFIG_DIRS", "/etc/xdg"),
                       (prefix / "etc").string(), "/etc", chosen("XDG_DATA_HOME", home + "/.local/share"),
                       chosen("XDG_DATA_DIRS", "/usr/local/share:/usr/share")},
                      ":"),
               ':');
}

/// A filter is a list of names, each of which may have a star at either end.
bool matches(const char* variable, const VulkanManifest& manifest) {
  const std::string name = lower_case(fs::path(manifest.path).filename().string());
  return std::ranges::any_of(split(lower_case(environment_variable(variable)), ','), [&](std::string_view word) {
    const bool any_start = word.starts_with('*');
    word.remove_prefix(int{any_start});
    const bool any_end = word.ends_with('*');
    word.remove_suffix(int{any_end});
    if (any_start && any_end) return name.find(word) != std::string::npos;
    return any_start ? name.ends_with(word) : any_end ? name.starts_with(word) : name == word || word == "~all~";
  });
}

bool is_filtered_out(const VulkanManifest& manifest) {
  if (environment_variable("VK_LOADER_DRIVERS_SELECT").empty()) return matches("VK_LOADER_DRIVERS_DISABLE", manifest);
  return !matches("VK_LOADER_DRIVERS_SELECT", manifest);
}

}  // namespace

VulkanRegistry find_vulkan_manifests(const std::string& loader, VulkanVersion version) {
  VulkanRegistry registry;
  const bool has_driver_files = !version.is_before(kWithDriverFiles);
  const char* choice = has_driver_files && find_variable("VK_DRIVER_FILES") ? "VK_DRIVER_FILES" : "VK_ICD_FILENAMES";
  if (find_variable(choice)) {
    registry.variable = choice;
    add_named(choice, registry.manifests);
  } else {
    if (has_driver_files) add_named("VK_ADD_DRIVER_FILES", registry.manifests);
    const fs::path prefix = absolute_path(loader).parent_path().parent_path();
    for (const DriverEntry& entry : drivers_in_registry(DriverApi::vulkan)) {
      if (entry.is_enabled) add_manifests(entry.file, "", registry.manifests);
    }
    for (const fs::path folder : kOnWindows ? Names{} : standard_folders(prefix)) {
      if (!folder.empty()) add_manifests(folder / "vulkan/icd.d", "", registry.manifests);
    }
    registry.overlooked = registry.manifests;
    for (const fs::path& other : {prefix, fs::path(environment_variable("CONDA_PREFIX"))}) {
      std::error_code error;
      if (other.is_absolute() && fs::exists(other / "conda-meta", error))
        add_manifests(other / "share/vulkan/icd.d", "", registry.overlooked);
    }
    registry.overlooked.erase(registry.overlooked.begin(),
                              registry.overlooked.begin() + std::ssize(registry.manifests));
  }
  if (!version.is_before(kWithFilters)) std::erase_if(registry.manifests, is_filtered_out);
  return registry;
}

}  // namespace whydiff
