#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "platform/output.h"

namespace whydiff {

/// A new graph, made of an ONNX model's nodes and of new ones.
struct Revision {
  /// Of a node that has an origin, only the name, the inputs and outputs, and integer and tensor attributes may change.
  Graph graph;
  /// For each node, its position in the original's graph.
  std::vector<std::optional<std::size_t>> origins;
  /// Whether it stands for the whole model, and so keeps its metadata and declarations. Otherwise it has none of them.
  bool is_whole = false;
  /// The declared tensors whose element type has changed.
  std::map<std::string, DType> retyped;
  /// Keys to add to a whole model's metadata, with the value "true".
  Names marks;

  void add(Node node, std::optional<std::size_t> origin = std::nullopt);
};

/// Writes the revision as an ONNX model in a folder, and gives its path. The weights go to NAME.data if the whole
/// original has them outside too, or if they would not fit.
std::string write_revision(const Model& original, const Revision& revision, StagedOutput& folder,
                           const std::string& name);

/// A revision in a temporary file, for a runtime to load.
class ScratchModel {
  StagedOutput folder_;

 public:
  ScratchModel(const Model& original, const Revision& revision);
  const Model model;
};

/// A model with this graph, and the original's operator sets and functions. Only exact can run it.
Model with_graph(const Model& original, Graph graph);

/// Writes a TensorProto, as ONNX's test data has them.
void write_tensor_proto(const std::string& name, const Tensor& tensor, const File& file);

/// Whether the model was read from an ONNX file whose metadata has this key.
bool has_metadata(const Model& model, const std::string& key);

/// The files that hold an ONNX model's external weights.
Names weight_files(const Model& model);

}  // namespace whydiff
