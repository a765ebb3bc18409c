#include "runtime/opencl_loader.h"

#include <filesystem>
#include <string_view>

#include "platform/devices.h"
#include "platform/file.h"
#include "platform/python_layout.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// The first string that is the path of a folder called vendors, or "".
std::string vendors_folder_in(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (const std::string_view ending : {"/vendors\0"sv, "/vendors/\0"sv}) {
    const std::size_t found = bytes.find(ending);
    if (found == std::string_view::npos) continue;
    const std::size_t start = bytes.find('/', bytes.rfind('\0', found) + 1);
    return std::string(bytes.substr(start, found + ending.size() - 1 - start));
  }
  return "";
}

}  // namespace

OpenclLoader opencl_loader_at(const std::string& path) {
  const std::string bytes = File::open(path).read_all();
  const auto mentions = [&](std::string_view word) { return bytes.find(word) != std::string::npos; };
  using Kind = OpenclLoader::Kind;
  if (kOnWindows) {
    if (!mentions(R"(Khronos\OpenCL\Vendors)")) return {path, Kind::no_loader, "", false, false, false};
    return {path, Kind::khronos, registry_key_of(DriverApi::opencl), false, false, mentions("OCL_ICD_FILENAMES")};
  }
  OpenclLoader loader{.path = path,
                      .folder = vendors_folder_in(bytes),
                      .reads_vendors = mentions("OCL_ICD_VENDORS"),
                      .reads_vendor_path = mentions("OPENCL_VENDOR_PATH"),
                      .reads_filenames = mentions("OCL_ICD_FILENAMES")};
  loader.kind = mentions("OCL_ICD_ASSUME_ICD_EXTENSION") ? Kind::ocl_icd
                : loader.folder.empty()                  ? Kind::no_loader
                                                         : Kind::khronos;
  if (loader.kind == Kind::no_loader) return {path, Kind::no_loader, "", false, false, false};
  if (loader.folder.empty()) loader.folder = kSystemVendors;
  loader.needs_slash = loader.kind == Kind::khronos && loader.folder.ends_with('/');
  // conda-forge patches ocl-icd, so that one link in its folder can bring in the system's drivers.
  std::error_code unreadable;
  loader.reads_subfolders =
      loader.kind == Kind::ocl_icd && fs::exists(fs::path(loader.folder) / "../../../conda-meta", unreadable);
  return loader;
}

std::string library_of_programs(const std::string& name) {
  const std::string prefix = environment_variable("CONDA_PREFIX");
  const bool is_preloaded =
      environment_variable("LD_PRELOAD").find(name.substr(0, name.find('.'))) != std::string::npos;
  // Windows takes the system's copy before any on PATH.
  if (prefix.empty() || is_preloaded || kOnWindows) return name;
  const fs::path own = library_folder(prefix) / name;
  std::error_code unreadable;
  return fs::exists(own, unreadable) ? own.string() : name;
}

}  // namespace whydiff
