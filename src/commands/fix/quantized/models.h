#pragma once

#include "ir/edges.h"

namespace whydiff::requantize {

/// The tensor's values, if they are the same for every input and exact can compute them.
std::optional<Tensor> constant_in(const Model& model, const Edges& edges, const std::string& name);

/// A quantized model and its original, which must outlive it.
class Models {
 public:
  struct Weight {
    /// Empty if the original has no such weight.
    std::string name;
    Tensor values;
  };

  Models(const Model& float_model, const Model& quantized_model);

  const Node& node(std::size_t position) const { return twin.graph.nodes[position]; }
  /// Null if no node of the twin makes it.
  const Node* maker_of(const std::string& tensor) const;
  /// The twin's node that alone reads a tensor which is no output.
  std::optional<std::size_t> sole_reader_of(const std::string& tensor) const;
  std::optional<Tensor> constant(const std::string& name) const { return constant_in(twin, edges, name); }
  /// A name that the twin gives to no tensor and no node.
  std::string fresh(std::string name) const;

  /// The original's weight that rounds to these values, which may be only the first ones of that shape. It is found by
  /// them, since quantizers rename weights, and may turn them.
  Weight weight_like(const std::string& name, const Shape& shape, const Tensor& first_values, double step) const;
  /// The original's nodes that read this tensor of its own.
  Names readers_in_original(const std::string& tensor) const;

  const Model& original;
  const Edges original_edges;
  const Model& twin;
  const Edges edges;

 private:
  NameSet taken_;
  /// By their number of values.
  std::multimap<std::int64_t, Weight> weights_;
};

}  // namespace whydiff::requantize
