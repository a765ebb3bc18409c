#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/source.h"

namespace whydiff::formats {

/// What an operator read. It repeats an earlier result, a weight, or one of the model's inputs.
struct Operand {
  std::string op;
  std::int64_t number = 0;
  TensorEntry entry;
};

/// What a producer tells besides its tensors.
struct Clues {
  /// In execution order, if that is known.
  std::vector<Operand> operands;
  /// Whether the names are those of a compiler's own graph, so that a tensor need not be the model's of that name.
  bool is_rewritten = false;
  /// By entry name, what that graph gives in f32. It shows what a tensor is, whatever the device made of it.
  std::map<std::string, TensorEntry> unrounded;
};

}  // namespace whydiff::formats
