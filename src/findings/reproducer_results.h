#pragma once

#include <optional>
#include <string>

#include "core/text.h"

namespace whydiff {

/// What `--repro` wrote.
struct Reproducer {
  std::string path;
  Names nodes;
  std::int64_t bytes = 0;
  /// Whether the written model was run on the runtime, and showed the fault. If not, it holds a recorded output.
  bool reproduced = false;
  /// Whether its script was run too, and failed as it should.
  bool script_fails = false;
  /// Whether the fault survives random weights and data. Nothing if that could not be tried.
  std::optional<bool> survives_random_values;
  /// The tensors that hold the user's own values: weights and data, then scalars, scales, shapes and the like.
  Names original_tensors;
  Names original_settings;
  /// Sentences on what was and was not tried.
  Names remarks;
};

}  // namespace whydiff
