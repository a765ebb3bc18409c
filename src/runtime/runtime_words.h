#pragma once

#include <string_view>

// What a runtime's own message plainly says. Their C APIs have no code for either that every release keeps to.

namespace whydiff {

/// That it has no kernel for an operator.
bool says_unimplemented(std::string_view message);
/// That the model breaks ONNX's rules. Only ONNX Runtime checks them.
bool says_invalid(std::string_view message);

}  // namespace whydiff
