#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whydiff {

/// Why an .icd file names no library.
struct IcdProblem {
  enum class Kind : std::uint8_t { not_a_file, dangling_link, unreadable, empty };

  Kind kind = Kind::empty;
  /// The errno, if it is unreadable.
  int error = 0;
};

/// One entry of the ICD loader's list.
struct OpenclDriver {
  /// The path of the .icd file. Empty if a variable named the library itself.
  std::string icd;
  /// What the loader gives to dlopen, with any stray characters that the file has.
  std::string library;
  std::optional<IcdProblem> problem;

  /// The name of the .icd file, else of the library.
  std::string label() const;
};

struct OpenclRegistry {
  /// The folder or file that was looked at, and the variable that chose it, if any.
  std::string place;
  std::string variable;
  /// In the order of their names.
  std::vector<OpenclDriver> drivers;
};

/// Reads OCL_ICD_VENDORS (a folder, an .icd file or a library), else OPENCL_VENDOR_PATH, else /etc/OpenCL/vendors, as
/// ocl-icd does, and adds the libraries in OCL_ICD_FILENAMES, as Khronos's loader does. Loads nothing.
OpenclRegistry find_opencl_drivers();

}  // namespace whydiff
