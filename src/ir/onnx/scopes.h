#pragma once

#include <string>

#include "ir/graph.h"

namespace whydiff {

/// Whether a node's name or metadata says that PyTorch's exporters made it in this module, named as `named_modules`
/// does, and in none of its submodules.
bool was_made_in(const Model& model, std::size_t node, const std::string& module);

}  // namespace whydiff
