#pragma once

#include <string>

#include "ir/graph.h"

namespace whydiff {

/// Reads OpenVINO IR if the name ends in .xml, else ONNX.
Model read_model(const std::string& path);

}  // namespace whydiff
