#pragma once

#include <map>
#include <string>
#include "core/source.h"

namespace whydiff {

/// Tensors under the model's names, read when they are needed.
using Recording = std::map<std::string, TensorEntry>;

Tensor load(const Recording& recording, const std::string& name);

/// An entry for a tensor that stays in memory.
TensorEntry entry_of(const std::string& name, const Tensor& tensor);

}  // namespace whydiff
