#pragma once

#include <string>

#include "core/source.h"
#include "formats/tree.h"

namespace whydiff {

/// Lists everything in a file or below a folder, as it lies there. `PATH#WORD` keeps what has that word in its name.
/// With `operands`, the inputs that Ascend dumps with each operator are listed too. Throws if there are no tensors.
formats::Tree open_tree(const std::string& path, bool operands = false);

/// Lists the tensors of a dump of one run. Throws if it has none, or several runs.
TensorSource open_tensors(const std::string& path);

}  // namespace whydiff
