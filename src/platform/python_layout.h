#pragma once

#include "platform/folders.h"

// Where a Python installation, a virtual environment or a conda environment keeps things.
namespace whydiff {

/// The folders of its packages, whether or not they exist.
Paths package_folders(const std::filesystem::path& prefix);
/// The folder of the libraries that are no part of a package.
std::filesystem::path library_folder(const std::filesystem::path& prefix);
/// Empty if it has none.
std::filesystem::path python_of(const std::filesystem::path& prefix);
/// The prefixes of the interpreters on PATH, in order.
Paths prefixes_on_path();

}  // namespace whydiff
