#include "runtime/opencl_drivers.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/text.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

using Kind = OpenclLoader::Kind;
using Reason = OverlookedDriver::Reason;

/// Links between folders may form a circle.
constexpr int kDeepestSubfolder = 4;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

OpenclDriver read_icd(const fs::path& path, const OpenclLoader& loader) {
  OpenclDriver driver{path};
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
  std::string start(PATH_MAX, '\0');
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

OpenclRegistry registry_of(const OpenclLoader& loader) {
  if (loader.kind == Kind::no_loader) return {loader.path};
  OpenclRegistry registry{loader.folder};
  if (const std::string folder = variable("OPENCL_VENDOR_PATH"); loader.reads_vendor_path && !folder.empty()) {
    registry = {folder, "OPENCL_VENDOR_PATH"};
  }
  const fs::path standard_folder = registry.place;
  const std::string chosen = variable("OCL_ICD_VENDORS");
  const bool is_chosen = loader.reads_vendors &&
                         (loader.kind == Kind::khronos ? std::getenv("OCL_ICD_VENDORS") != nullptr : !chosen.empty());
  if (is_chosen) registry = {chosen, "OCL_ICD_VENDORS"};

  std::error_code error;
  if (!is_chosen || loader.kind == Kind::khronos || fs::is_directory(chosen, error)) {
    if (!loader.needs_slash || registry.place.ends_with('/')) read_folder(registry.place, loader, registry.drivers);
  } else if (chosen.ends_with(".icd")) {
    if (chosen.find('/') == std::string::npos && fs::exists(standard_folder / chosen, error)) {
      registry.place = standard_folder / chosen;
    }
    if (fs::exists(registry.place, error)) registry.drivers.push_back(read_icd(registry.place, loader));
  } else if (fs::exists(chosen, error) || fs::path(chosen).filename().string().find(".so") != std::string::npos) {
    registry.drivers.push_back({"", chosen});
  }
  for (const std::string& library : split(loader.reads_filenames ? variable("OCL_ICD_FILENAMES") : "", ':')) {
    if (!library.empty()) registry.drivers.push_back({"", library});
  }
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

std::string OpenclDriver::label() const { return fs::path(icd.empty() ? library : icd).filename(); }

OpenclRegistry find_opencl_drivers(const OpenclLoader& loader) {
  OpenclRegistry registry = registry_of(loader);
  OpenclRegistry meant = registry_of({});
  if (const std::string prefix = variable("CONDA_PREFIX"); !prefix.empty() && meant.variable.empty())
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
