#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/opencl_loader.h"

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
  /// The path of the .icd file. Empty if a variable or the registry named the library itself.
  std::string icd;
  /// What the loader gives to dlopen, with any stray characters that the file has.
  std::string library;
  std::optional<IcdProblem> problem;
  /// On Windows, the key of the registry that names the library.
  std::string key;

  /// The name of the .icd file, else of the library.
  std::string label() const;
};

/// A driver that another loader would find.
struct OverlookedDriver {
  enum class Reason : std::uint8_t {
    other_folder,
    ignored_variable,
    // These three are about OCL_ICD_VENDORS.
    not_a_folder,
    no_slash,
    empty_variable,
    no_loader,
    /// Its value in the registry is not the DWORD 0.
    disabled,
  };

  OpenclDriver driver;
  Reason reason = Reason::other_folder;
  /// The one that names the driver, if any.
  std::string variable;
};

struct OpenclRegistry {
  /// The folder or file that was looked at, and the variable that chose it, if any.
  std::string place;
  std::string variable;
  /// In the order of their names.
  std::vector<OpenclDriver> drivers;
  std::vector<OverlookedDriver> overlooked;
};

/// The drivers that this loader tries to load. Loads nothing.
OpenclRegistry find_opencl_drivers(const OpenclLoader& loader);

}  // namespace whydiff
