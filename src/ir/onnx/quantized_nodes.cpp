#include "ir/onnx/quantized_nodes.h"

namespace whydiff {
namespace {

constexpr const char* kMicrosoft = "com.microsoft";
constexpr std::int64_t kOpsetOfAxes = 13;
constexpr std::int64_t kOpsetOf16Bits = 21;

Node converting_node(Node node, const GridInputs& grid, const Opsets& opsets) {
  node.inputs.insert(node.inputs.end(), {grid.scale, grid.zero});
  const bool has_16_bits = grid.levels == DType::u16 || grid.levels == DType::i16;
  if (opsets.at("") < (has_16_bits ? kOpsetOf16Bits : grid.axis ? kOpsetOfAxes : 0)) node.domain = kMicrosoft;
  if (grid.axis) node.attributes["axis"] = *grid.axis;
  if (grid.block > 0) node.attributes["block_size"] = grid.block;
  return node;
}

bool is(const Node& node, std::string_view op_type) { return node.domain.empty() && node.op_type == op_type; }

}  // namespace

Node quantizer_node(const std::string& name, const std::string& from, const std::string& to, const GridInputs& grid,
                    const Opsets& opsets) {
  return converting_node({name, "QuantizeLinear", "", {from}, {to}}, grid, opsets);
}

Node dequantizer_node(const std::string& name, const std::string& from, const std::string& to, const GridInputs& grid,
                      const Opsets& opsets) {
  return converting_node({name, "DequantizeLinear", "", {from}, {to}}, grid, opsets);
}

Node scaling_node(const std::string& name, const std::string& from, const std::string& factor, const std::string& to) {
  return {name, "Mul", "", {from, factor}, {to}};
}

Node adding_node(const std::string& name, const std::string& from, const std::string& term, const std::string& to) {
  return {name, "Add", "", {from, term}, {to}};
}

Node clamping_node(const std::string& name, const std::string& from, const Names& bounds, const std::string& to) {
  Node node{name, bounds.empty() ? "Relu" : "Clip", "", {from}, {to}};
  node.inputs.insert(node.inputs.end(), bounds.begin(), bounds.end());
  return node;
}

Node in_float(Node integer_product, const std::string& input, const std::string& weights, const std::string& to) {
  integer_product.op_type = is(integer_product, "ConvInteger") ? "Conv" : "MatMul";
  integer_product.inputs = {input, weights};
  integer_product.outputs = {to};
  return integer_product;
}

bool clamps(const Node& node) { return is(node, "Relu") || is(node, "Clip"); }

bool ends_in_gains(const Node& node) {
  const bool is_norm =
      is(node, "LayerNormalization") || is(node, "RMSNormalization") || is(node, "SimplifiedLayerNormalization");
  return is_norm && node.get<std::int64_t>("axis", -1) == -1;
}

bool quantizes_dynamically(const Node& node) { return is(node, "DynamicQuantizeLinear"); }

bool multiplies_integers(const Node& node) { return is(node, "MatMulInteger") || is(node, "ConvInteger"); }

bool multiplies_by_blocks(const Node& node) { return node.domain == kMicrosoft && node.op_type == "MatMulNBits"; }

}  // namespace whydiff
