#pragma once

#include <string>

#include "ir/graph.h"

namespace whydiff {

/// Reads and checks an ONNX file. External weights are mapped, not read.
Model read_onnx(const std::string& path);

/// Reads a file that holds one TensorProto. Nothing if whydiff does not hold its type.
std::optional<Tensor> read_tensor_proto(const std::string& path);

}  // namespace whydiff
