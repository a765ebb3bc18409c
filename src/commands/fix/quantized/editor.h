#pragma once

#include "commands/fix/quantized/grids.h"
#include "commands/fix/quantized/models.h"
#include "ir/onnx/quantized_nodes.h"
#include "ir/revision.h"

namespace whydiff::requantize {

/// Nodes with the constants that they add.
struct Fragment {
  /// Each with the twin's node whose attributes it has, if any.
  std::vector<std::pair<Node, std::optional<std::size_t>>> nodes;
  TensorMap constants;

  void add(Node node, std::optional<std::size_t> origin = std::nullopt) { nodes.emplace_back(std::move(node), origin); }
  /// Adds a grid's constants under names that start with `stem`.
  GridInputs add_grid(const Models& models, const std::string& stem, const Tensor& scales, const Tensor& zeros,
                      const Sharing& sharing = {});
  /// Adds the weight's constants, and the node that gives its values.
  GridInputs add_weight(const Models& models, const std::string& name, const QuantizedWeight& weight);
};

/// A version of the twin.
struct Variant {
  Revision revision;
  /// For each node, the twin's that it is or stands for.
  NodeList places;
  /// What is read in place of the twin's tensors that are gone.
  std::map<std::string, std::string> successors;

  std::string name_of(std::string tensor) const;
};

/// The grid of a quantizer or a dequantizer, if it is one constant grid of integers of up to 16 bits.
std::optional<Grid> grid_of(const Models& models, const Node& node);

/// Gathers changes to the twin.
class Editor {
 public:
  /// To multiply a weight by, along an axis that counts from the end.
  struct Gains {
    std::int64_t axis = -1;
    std::vector<double> values;
  };

  explicit Editor(const Models& models) : models_(models) {}

  void replace(std::size_t position, Fragment fragment);
  /// Removes a node, whose readers get this tensor for its result.
  void bypass(std::size_t position, const std::string& tensor);
  void retype(const std::string& tensor, DType type) { retyped_[tensor] = type; }
  /// Gives these quantizers and their dequantizers one grid, or removes them.
  void set_grid(const NodeList& quantizers, const std::optional<Grid>& grid);
  /// Of a dequantizer's result. Nothing for a tensor that is float.
  std::optional<Grid> grid_of_result(const std::string& tensor) const;

  /// Without the nodes and constants that nothing reads any more.
  Variant finish() &&;

  /// By the dequantized tensor. Activations set them, and weights apply them.
  std::map<std::string, Gains> gains;

 private:
  const Models& models_;
  std::map<std::size_t, Fragment> replaced_;
  std::map<std::string, std::string> successors_;
  std::map<std::string, DType> retyped_;
  std::map<std::string, std::optional<Grid>> grids_;
};

}  // namespace whydiff::requantize
