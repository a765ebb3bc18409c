#pragma once

#include <vector>

#include "ir/graph.h"
#include "platform/file.h"

namespace whydiff {

/// An edit of a model: the nodes that compute `outputs` from the model's inputs and from `cuts`.
struct Excerpt {
  Names outputs;
  /// Intermediate tensors that become inputs.
  std::vector<ValueInfo> cuts;
  /// The types and ranks of outputs, for where the model does not declare them. ONNX asks for both.
  std::vector<ValueInfo> declared;
};

struct WrittenExcerpt {
  /// The inputs that it must be fed.
  Names inputs;
  /// Whether it refers to weights in files beside the model.
  bool has_external_weights = false;
};

class ModelDocument {
 public:
  virtual ~ModelDocument() = default;
  /// Writes the excerpt in the model's own format.
  virtual WrittenExcerpt write(const Graph& graph, const Excerpt& excerpt, const File& file) const = 0;
};

/// The positions of the nodes that an excerpt keeps, in execution order.
std::vector<std::size_t> nodes_of(const Graph& graph, const Excerpt& excerpt);

}  // namespace whydiff
