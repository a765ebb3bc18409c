#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/tree.h"

// The folders that OpenVINO's debug builds write, with a file for each port of each layer.
namespace whydiff::formats {

/// Whether the GPU plugin names its files so.
bool is_openvino_gpu_name(std::string_view file);

/// One file of either plugin, under the name of the file.
TensorEntry openvino_entry(const std::string& path);

/// The layers' outputs, as a part for each inference. With `lists_operands`, their inputs are listed too.
std::vector<Part> open_openvino_files(const Names& paths, bool lists_operands, Facts& notes);

}  // namespace whydiff::formats
