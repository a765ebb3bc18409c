#pragma once

#include "exact/array.h"

namespace whydiff::exact {

/// The version of the node's domain that gives it its meaning. Throws Error if ONNX's own is needed and not imported.
Index opset_of(const Node& node, const Opsets& opsets);

}  // namespace whydiff::exact
