#pragma once

#include "ir/edges.h"

// An integer device runs the nodes from dequantizers to a quantizer as one kernel, and holds only the integers at its
// ends. A float tensor that is made an output there breaks the group, so that other kernels run.

namespace whydiff {

/// The tensors that such a device never holds: every dequantizer's result, what a group computes on the way to its
/// quantizer, and the stages of a quantized weight. None is an output of the model.
NameSet inside_quantized_groups(const Model& model);

/// The node that a step is known by: its last, or if that only quantizes or dequantizes, the one that does most.
std::size_t main_node_of(const Model& model, const Edges& edges, const NodeList& step);

}  // namespace whydiff
