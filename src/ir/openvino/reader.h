#pragma once

#include <string>

#include "ir/graph.h"

namespace whydiff {

/// Reads the structure of an OpenVINO IR model. Its nodes are in the domain "openvino" and have no attributes;
/// weights, and layers that only prepare them, are left out.
Model read_openvino_ir(const std::string& xml_path);

/// The file that holds an IR model's weights.
std::string weights_path(const std::string& xml_path);

}  // namespace whydiff
