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

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

OpenclDriver read_icd(const fs::path& path) {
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
  driver.library = start.substr(0, start.find_first_of(std::string_view("\n\0", 2)));
  if (driver.library.empty()) driver.problem = IcdProblem{IcdProblem::Kind::empty};
  return driver;
}

}  // namespace

std::string OpenclDriver::label() const { return fs::path(icd.empty() ? library : icd).filename(); }

OpenclRegistry find_opencl_drivers() {
  OpenclRegistry registry{"/etc/OpenCL/vendors"};
  if (const std::string folder = variable("OPENCL_VENDOR_PATH"); !folder.empty()) {
    registry = {folder, "OPENCL_VENDOR_PATH"};
  }
  const fs::path standard_folder = registry.place;
  const std::string chosen = variable("OCL_ICD_VENDORS");
  if (!chosen.empty()) registry = {chosen, "OCL_ICD_VENDORS"};

  std::error_code error;
  if (chosen.empty() || fs::is_directory(chosen, error)) {
    for (const auto& entry : fs::directory_iterator(registry.place, error)) {
      if (entry.path().extension() == ".icd") registry.drivers.push_back(read_icd(entry.path()));
    }
    std::ranges::sort(registry.drivers, {}, &OpenclDriver::icd);
  } else if (chosen.ends_with(".icd")) {
    if (chosen.find('/') == std::string::npos && fs::exists(standard_folder / chosen, error)) {
      registry.place = standard_folder / chosen;
    }
    if (fs::exists(registry.place, error)) registry.drivers.push_back(read_icd(registry.place));
  } else if (fs::exists(chosen, error) || fs::path(chosen).filename().string().find(".so") != std::string::npos) {
    registry.drivers.push_back({"", chosen});
  }
  for (const std::string& library : split(variable("OCL_ICD_FILENAMES"), ':')) {
    if (!library.empty()) registry.drivers.push_back({"", library});
  }
  return registry;
}

}  // namespace whydiff
