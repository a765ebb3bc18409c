#pragma once

#include <string>

#include "core/source.h"

namespace whydiff {

/// Lists the tensors of an npy file, an npz file, or a folder of npy files. Throws if there are none.
TensorSource open_tensors(const std::string& path);

}  // namespace whydiff
