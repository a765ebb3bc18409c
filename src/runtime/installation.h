#pragma once

#include <string>

namespace whydiff {

/// The prefix that whydiff is installed in, whether this code is in its program, its library or its Python package.
std::string installation_prefix();

std::string worker_folder();
/// The path of a file among the workers.
std::string worker_file(const std::string& name);
/// The path of the program NAME-worker.
std::string worker_program(const std::string& name);

}  // namespace whydiff
