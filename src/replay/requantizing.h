#pragma once

#include "exact/traits.h"

namespace whydiff {

/// Whether it only quantizes, dequantizes, selects or moves values, so that there is no integer kernel to fuse it into.
inline bool only_converts_or_moves(const Model& model, const Node& node) {
  return traits::is_quantizer(node) || traits::dequantizes(node) || traits::is_exact(model, node);
}

}  // namespace whydiff
