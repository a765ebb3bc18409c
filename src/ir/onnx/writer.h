#pragma once

#include "ir/graph.h"
#include "platform/file.h"

namespace whydiff {

/// Writes a model of this node alone, with the given tensors as its inputs. False if an attribute cannot be written.
bool write_single_node(const Node& node, const TensorMap& inputs, const Opsets& opsets, const File& file);

/// A declaration that fits exactly this tensor.
ValueInfo declaration_of(const std::string& name, const Tensor& tensor);

}  // namespace whydiff
