#pragma once

#include "ir/graph.h"

/// The nodes that quantized ONNX models are written in.
namespace whydiff {

/// The tensors that hold a grid, and how it lies over the values.
struct GridInputs {
  std::string scale;
  std::string zero;
  DType levels = DType::u8;
  std::optional<std::int64_t> axis;
  std::int64_t block = 0;
};

/// In ONNX Runtime's domain, where the model's opset has no such form.
Node quantizer_node(const std::string& name, const std::string& from, const std::string& to, const GridInputs& grid,
                    const Opsets& opsets);
Node dequantizer_node(const std::string& name, const std::string& from, const std::string& to, const GridInputs& grid,
                      const Opsets& opsets);
Node scaling_node(const std::string& name, const std::string& from, const std::string& factor, const std::string& to);
Node adding_node(const std::string& name, const std::string& from, const std::string& term, const std::string& to);
/// Without bounds, it clamps at zero.
Node clamping_node(const std::string& name, const std::string& from, const Names& bounds, const std::string& to);
/// The operator that an integer product stands for, with its attributes.
Node in_float(Node integer_product, const std::string& input, const std::string& weights, const std::string& to);

bool clamps(const Node& node);
/// Its second input is a gain for each place along the last axis, and any third an offset.
bool ends_in_gains(const Node& node);
/// Its outputs are the levels, the scale and the zero point.
bool quantizes_dynamically(const Node& node);
/// Its inputs are two tensors of levels and their zero points, and it gives their sums.
bool multiplies_integers(const Node& node);
/// Its inputs are the activation, the packed levels, the scales, the zero points, the groups and a bias.
bool multiplies_by_blocks(const Node& node);

}  // namespace whydiff
