#pragma once

#include <cstdint>
#include <string>

#include "platform/system.h"

namespace whydiff {

constexpr const char* kOpenclLoader = kOnWindows ? "OpenCL.dll" : "libOpenCL.so.1";
constexpr const char* kSystemVendors = "/etc/OpenCL/vendors";

/// How an ICD loader finds its drivers. The defaults, which serve where none is installed, take what any loader takes.
struct OpenclLoader {
  enum class Kind : std::uint8_t {
    /// OCL_ICD_VENDORS may name an .icd file or a library, and is ignored if empty. It reads a file's first line, binds
    /// functions when they are first called, and checks for cl_khr_icd.
    ocl_icd,
    /// Khronos's, and the copies that Intel and NVIDIA ship. OCL_ICD_VENDORS names a folder. It reads the whole file,
    /// binds every symbol at once, and loads a library only once.
    khronos,
    /// An implementation or a wrapper under the loader's name, which reads no folder.
    no_loader,
  };

  /// Empty if none is installed.
  std::string path;
  Kind kind = Kind::ocl_icd;
  /// What it reads when no variable says otherwise.
  std::string folder = kSystemVendors;
  /// OCL_ICD_VENDORS, OPENCL_VENDOR_PATH and OCL_ICD_FILENAMES.
  bool reads_vendors = true;
  bool reads_vendor_path = true;
  bool reads_filenames = true;
  bool reads_subfolders = false;
  /// It puts no slash between the folder and the file's name.
  bool needs_slash = false;

  /// Whether variables can show it just one library.
  bool can_choose() const { return !path.empty() && reads_vendors && (kind == Kind::ocl_icd || reads_filenames); }
};

/// Builds of one loader differ, and none can be asked, so its rules are read from the strings in its file.
OpenclLoader opencl_loader_at(const std::string& path);

/// What to load to get the library that programs get. Those of an active conda environment are linked to its own copy.
std::string library_of_programs(const std::string& name);

}  // namespace whydiff
