#pragma once

#include "commands/generate/gguf/recorded_run.h"

namespace whydiff::generation {

/// Puts the twin's weights into a run of the original. Nothing unless they give the logits at least this error.
std::optional<Finding> find_costly_weights(RecordedRun& original, const ggml::Gguf& twin, double least_error);

}  // namespace whydiff::generation
