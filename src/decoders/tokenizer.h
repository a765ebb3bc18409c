#pragma once

#include "core/text.h"
#include "findings/generation_results.h"

// The tokenizer.json beside a model, or one folder up, through the Python package `tokenizers`. Both functions throw
// if either is missing.

namespace whydiff::generation {

Tokens encode_beside(const std::string& model, const std::string& text, double timeout);
Names decode_beside(const std::string& model, const std::vector<Tokens>& texts, double timeout);

}  // namespace whydiff::generation
