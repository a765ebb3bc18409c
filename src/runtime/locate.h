#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/text.h"
#include "platform/folders.h"
#include "runtime/spec.h"

namespace whydiff {

/// The folders of libraries and of Python packages in which to seek what a runtime's library needs: its own, and then
/// all that `find_library` tries.
Paths places_around(const std::filesystem::path& library);
/// The same in one folder, which may be a whole environment.
Paths places_below(const std::filesystem::path& folder);

/// For whydiff as a module: the interpreter that imported it and its `sys.path`, which are then tried first.
void set_host_python(const std::string& executable, const Names& module_folders);

/// The path of the runtime's C library: from `lib=`, else from the Python environment that whydiff is installed in or
/// that is active, else from the system's library path. Throws, saying how to install it, if there is none.
std::string find_library(const Spec& spec);

/// The interpreter for a runner: from `python=`, else that of the environment that whydiff is installed in or that is
/// active. Throws if there is none.
std::string find_python(const Spec& spec);

/// "ONNX Runtime", for a runtime that has a C library.
std::string runtime_title(const Spec& spec);

/// Of the worker program for the runtime. A runner needs one only as a relay, which any of them is.
std::string worker_name(const Spec& spec);

}  // namespace whydiff
