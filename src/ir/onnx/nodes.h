#pragma once

#include "ir/graph.h"

/// The few ONNX nodes that whydiff adds to graphs.
namespace whydiff {

Node cast_node(const std::string& name, const std::string& from, const std::string& to, DType type);
Node identity_node(const std::string& name, const std::string& from, const std::string& to);
Node matrix_product_node(const std::string& name, const std::string& left, const std::string& right,
                         const std::string& product);

}  // namespace whydiff
