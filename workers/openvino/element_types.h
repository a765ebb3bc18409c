#pragma once

#include <map>

#include "openvino/api.h"

namespace whydiff::worker {

/// OpenVINO's number for each ONNX element type. The numbers moved between releases, so they are measured.
std::map<int, int> probe_element_types(const OpenVinoApi& api);

}  // namespace whydiff::worker
