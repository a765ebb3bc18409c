#include "runtime/opencl_drivers.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "core/text.h"
#include "platform/devices.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

using Kind = OpenclLoader::Kind;
using Reason = OverlookedDriver::Reason;

/// Links between folders may form a circle.
constexpr int kDeepestSubfolder = 4;

constexpr std::size_t kLongestPath = 4096;

OpenclDriver read_icd(const fs::path& path, const OpenclLoader& loader) {
  OpenclDriver driver{path.string()};
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    driver.problem =
        IcdProblem{fs::exists(path, error) ? IcdProblem::Kind::not_a_file : IcdProblem::Kind::dangling_link};
    return driver;
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    driver.problem = IcdProblem{IcdProblem::Kind::unreadable, errno};
    return driver;
  }
  std::string start(kLongestPath, '\0');
  file.read(start.data(), start.size() - 1);
  driver.library = start.substr(0, start.find('\0'));
  if (driver.library.ends_with('\n')) driver.library.pop_back();
  if (loader.kind != Kind::khronos) driver.library = driver.library.substr(0, driver.library.find('\n'));
  if (driver.library.empty()) driver.problem = IcdProblem{IcdProblem::Kind::empty};
  return driver;
}

void read_folder(const fs::path& folder, const OpenclLoader& loader, std::vector<OpenclDriver>& drivers,
                 int depth = 0) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".icd") {
      drivers.push_back(read_icd(entry.path(), loader));
    } else if (loader.reads_subfolders && depth < kDeepestSubfolder) {
      read_folder(entry.path(), loader, drivers, depth + 1);
    }
  }
  std::ranges::sort(drivers, {}, &OpenclDriver::icd);
}

void add_filenames(const OpenclLoader& loader, OpenclRegistry& registry) {
  if (!loader.reads_filenames) return;
  for (const std::string& library : list_in_variable("OCL_ICD_FILENAMES")) registry.drivers.push_back({"", library});
}

OpenclRegistry windows_registry(const OpenclLoader& loader) {
  OpenclRegistry registry{registry_key_of(DriverApi::opencl)};
  add_filenames(loader, registry);
  for (const DriverEntry& entry : drivers_in_registry(DriverApi::opencl)) {
    const OpenclDriver driver{.library = entry.file, .key = entry.key};
    // Two adapters of one maker share a driver, which the loader takes once.
    if (std::ranges::count(registry.drivers, entry.file, &OpenclDriver::library) > 0) continue;
    if (entry.is_enabled && loader.kind != Kind::no_loader) {
      registry.drivers.push_back(driver);
    } else {
      registry.overlooked.push_back({driver, entry.is_enabled ? Reason::no_loader : Reason::disabled});
    }
  }
  return registry;
}

OpenclRegistry registry_of(const OpenclLoader& loader) {
  if (loader.kind == Kind::no_loader) return {loader.path};
  OpenclRegistry registry{loader.folder};
  if (const std::string folder = environment_variable("OPENCL_VENDOR_PATH");
      loader.reads_vendor_path && !folder.empty()) {
    registry = {folder, "OPENCL_VENDOR_PATH"};
  }
  const fs::path standard_folder = registry.place;
  const std::string chosen = environment_variable("OCL_ICD_VENDORS");
  const bool is_chosen =
      loader.reads_vendors &&
      (loader.kind == Kind::khronos ? find_variable("OCL_ICD_VENDORS").has_value() : !chosen.empty());
  if (is_chosen) registry = {chosen, "OCL_ICD_VENDORS"};

  std::error_code error;
  if (!is_chosen || loader.kind == Kind::khronos || fs::is_directory(chosen, error)) {
    if (!loader.needs_slash || registry.place.ends_with('/')) read_folder(registry.place, loader, registry.drivers);
  } else if (chosen.ends_with(".icd")) {
    if (chosen.find('/') == std::string::npos && fs::exists(standard_folder / chosen, error)) {
      registry.place = (standard_folder / chosen).string();
    }
    if (fs::exists(registry.place, error)) registry.drivers.push_back(read_icd(registry.place, loader));
  } else if (fs::exists(chosen, error) || fs::path(chosen).filename().string().find(".so") != std::string::npos) {
    registry.drivers.push_back({"", chosen});
  }
  add_filenames(loader, registry);
  return registry;
}

/// `meant` is what the variables mean to a loader that takes them all.
OverlookedDriver oversight_of(const OpenclDriver& driver, const OpenclRegistry& meant, const OpenclRegistry& read,
                              const OpenclLoader& loader) {
  const bool is_by_filename = driver.icd.empty() && driver.library != meant.place;
  const std::string name = is_by_filename ? "OCL_ICD_FILENAMES" : meant.variable;
  std::error_code error;
  const Reason reason = loader.kind == Kind::no_loader         ? Reason::no_loader
                        : is_by_filename                       ? Reason::ignored_variable
                        : read.place.empty()                   ? Reason::empty_variable
                        : name.empty()                         ? Reason::other_folder
                        : name != read.variable                ? Reason::ignored_variable
                        : !fs::is_directory(read.place, error) ? Reason::not_a_folder
                                                               : Reason::no_slash;
  return {driver, reason, name};
}

}  // namespace

std::string OpenclDriver::label() const { return std::string(file_name_of(icd.empty() ? library : icd)); }

OpenclRegistry find_opencl_drivers(const OpenclLoader& loader) {
  if (kOnWindows) return windows_registry(loader);
  OpenclRegistry registry = registry_of(loader);
  OpenclRegistry meant = registry_of({});
  if (const std::string prefix = environment_variable("CONDA_PREFIX"); !prefix.empty() && meant.variable.empty())
    read_folder(prefix + kSystemVendors, {}, meant.drivers);
  for (const OpenclDriver& driver : meant.drivers) {
    const auto is_same = [&](const OpenclDriver& read) {
      std::error_code error;
      return read.library == driver.library || fs::equivalent(read.icd, driver.icd, error);
    };
    if (!driver.problem && std::ranges::none_of(registry.drivers, is_same))
      registry.overlooked.push_back(oversight_of(driver, meant, registry, loader));
  }
  return registry;
}

}  // namespace whydiff
