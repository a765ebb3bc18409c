#pragma once

#include "ir/graph.h"

namespace whydiff {

/// Whether ONNX lets this operator take bf16 wherever it takes f16.
bool takes_bf16(const Node& node, std::int64_t opset);

}  // namespace whydiff
