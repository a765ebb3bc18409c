#pragma once

#include "commands/generate/decoder.h"

namespace whydiff::generation {

std::unique_ptr<Pair> open_onnx_pair(const GenerateRequest& request, const Options& options);

}  // namespace whydiff::generation
