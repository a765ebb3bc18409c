#pragma once

#include <string>
#include <string_view>

#include "core/source.h"

// The files of OpenVINO's GPU plugin: text, or bare buffers whose names end in `__<type>__<extents>__<format>.bin`.
namespace whydiff::formats {

/// Text has six decimals.
constexpr double kGpuPrintingError = 0.501e-6;

/// A file's stem without that ending.
std::string_view without_gpu_layout(std::string_view stem);

/// Whether a bare buffer is larger than its name explains, so that its values may lie anywhere in it.
bool has_unstated_padding(const std::string& path);

TensorEntry gpu_entry(std::string name, const std::string& path);

}  // namespace whydiff::formats
