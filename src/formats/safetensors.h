#pragma once

#include <string>

#include "core/source.h"

namespace whydiff::formats {

/// The format sorts its tensors by type and name, so their order says nothing.
TensorSource open_safetensors(const std::string& path);

}  // namespace whydiff::formats
