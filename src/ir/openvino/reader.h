#pragma once

#include <string>

#include "ir/graph.h"

namespace whydiff {

/// Reads an OpenVINO IR model. Each layer becomes one node, which keeps the layer's name and type as its origin.
Model read_openvino_ir(const std::string& xml_path);

/// The file that holds an IR model's weights.
std::string weights_path(const std::string& xml_path);

/// Whether the node is a layer that only unpacks or rearranges weights. A runtime does that as it loads the model, or
/// inside the kernel that reads them, so its results count as weights too.
bool prepares_weights(const Node& node);

}  // namespace whydiff
