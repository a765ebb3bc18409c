#pragma once

#include <string>

#include "formats/tree.h"

namespace whydiff::formats {

/// Lists the dumps in a folder and below it, a part for each folder. `operands` is as for open_ascend_files.
Tree open_folder(const std::string& path, bool operands);

}  // namespace whydiff::formats
