#include "ir/onnx/nodes.h"

namespace whydiff {

Node cast_node(const std::string& name, const std::string& from, const std::string& to, DType type) {
  return {name, "Cast", "", {from}, {to}, {}, {{"to", static_cast<std::int64_t>(type)}}};
}

Node identity_node(const std::string& name, const std::string& from, const std::string& to) {
  return {name, "Identity", "", {from}, {to}};
}

Node matrix_product_node(const std::string& name, const std::string& left, const std::string& right,
                         const std::string& product) {
  return {name, "MatMul", "", {left, right}, {product}};
}

}  // namespace whydiff
