#pragma once

#include <string>

#include "core/source.h"

namespace whydiff::formats {

/// Lists a folder's npy files without opening them: by name, or as its manifest has them.
TensorSource open_folder(const std::string& path);

}  // namespace whydiff::formats
