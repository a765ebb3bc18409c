#pragma once

#include "commands/generate/gguf/recorded_run.h"

namespace whydiff::generation {

/// Whether a file that lacks the key gives other logits with it. Only llama.cpp knows the defaults.
using KeyTest = std::function<bool(const ggml::Gguf& file, const std::string& key, const ggml::Metadatum& value)>;

/// The constants and weights that a twin has otherwise than its original, by more than their types explain.
std::vector<Finding> find_conversion_faults(const ggml::Gguf& original, const ggml::Gguf& twin, const KeyTest& matters);

/// Puts the twin's weights into a run of the original. Nothing unless they give the logits at least this error.
std::optional<Finding> find_costly_weights(RecordedRun& original, const ggml::Gguf& twin, double least_error);

}  // namespace whydiff::generation
