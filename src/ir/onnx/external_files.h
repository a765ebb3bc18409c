#pragma once

#include "ir/graph.h"

namespace whydiff {

/// The files that hold an ONNX model's external weights, relative to its folder.
Names external_files(const Model& model);

}  // namespace whydiff
