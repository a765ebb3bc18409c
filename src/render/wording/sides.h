#pragma once

#include <string>

#include "runtime/identity.h"

namespace whydiff {

/// "openvino:AUTO:NPU,CPU (on CPU, f32)".
std::string side_name(const Identity& side);
/// "ONNX Runtime 1.20".
std::string release_text(const Identity& side);
/// "ONNX Runtime 1.20 on CPU, from PATH".
std::string runtime_text(const Identity& side);
/// How much of the model fell back from the named device, as a sentence. Empty if none did.
std::string fallback_text(const Identity& side);
/// That the inputs' open dimensions were fixed, as a sentence. Empty if none was.
std::string binding_text(const Identity& side);

}  // namespace whydiff
