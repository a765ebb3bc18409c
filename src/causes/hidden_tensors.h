#pragma once

#include "trace/truth.h"

// Which tensors to keep inside a runtime, so that it may fuse the nodes on both sides of them.

namespace whydiff {

bool has_quantizers(const Truth& truth);

/// Whether a dequantizer makes it, or a quantizer reads it.
bool is_inside_integer_kernel(const Truth& truth, const std::string& tensor);
/// Whether nothing on either side of it computes, as between two Q/DQ pairs that a runtime may merge, move or drop.
bool is_between_kernels(const Truth& truth, const std::string& tensor);
/// Those between the first and the last node of Q/DQ pairs that follow each other directly.
NameSet inside_chained_pairs(const Truth& truth);
/// Holds for the tensors that lie between the same operators as one of these.
NameTest placed_like(const Truth& truth, const Names& tensors);

/// These nodes, and all that are tied to them by activations for which `joins` holds. In execution order.
NodeList with_whole_groups(const Truth& truth, const NodeList& nodes, const NameTest& joins);

}  // namespace whydiff
