#pragma once

#include <string>

namespace whydiff {

/// The prefix that whydiff is installed in, whether this code is in its program, its library or its Python module.
std::string installation_prefix();

/// The path of a file among the workers.
std::string worker_file(const std::string& name);

}  // namespace whydiff
