#pragma once

#include <string>

#include "core/source.h"

namespace whydiff::formats {

/// Lists an archive's npy members in the order in which they were written.
TensorSource open_npz(const std::string& path);

}  // namespace whydiff::formats
