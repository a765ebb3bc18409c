#pragma once

#include <string>

#include "core/text.h"

// Programs and libraries, read as files in Linux's and Windows' formats. Any other file gives an empty result.
namespace whydiff {

/// "64-bit x86-64".
std::string architecture_of(const std::string& path);
const std::string& own_architecture();

/// The DLLs that Windows must load with this one.
Names imports_of(const std::string& path);

}  // namespace whydiff
