#pragma once

#include <functional>

#include "findings/finding.h"
#include "ir/ggml/gguf.h"

namespace whydiff::generation {

/// Whether a file that lacks the key gives other logits with it. Only llama.cpp knows the defaults.
using KeyTest = std::function<bool(const ggml::Gguf& file, const std::string& key, const ggml::Metadatum& value)>;

/// The constants and weights that a twin has otherwise than its original, by more than their types explain.
std::vector<Finding> find_conversion_faults(const ggml::Gguf& original, const ggml::Gguf& twin, const KeyTest& matters);

/// Null if the file has none that serves as that.
const ggml::Weight* weight_named(const ggml::Gguf& file, const std::string& name);

}  // namespace whydiff::generation
