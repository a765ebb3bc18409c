#pragma once

#include "causes/replayed_side.h"
#include "ir/ggml/importer.h"

namespace whydiff::generation {

/// One run of ggml's graph, with its true values.
struct RecordedRun {
  RecordedRun(std::vector<ggml::Record> recorded, const ggml::Gguf& file, const Options& options);

  const std::string& logits() const { return imported.model.graph.outputs[0].name; }
  /// Holds each kernel against exact, as a dump's are. The findings are told as the target's.
  Report judge_as(Identity identity, const Options& options);

  std::vector<ggml::Record> records;
  ggml::ImportedRun imported;
  Spill spill;
  /// The inputs, the kernels' results, and the views of those.
  Recording tensors;
  Truth truth;
};

/// Runs one node on these tensors and the model's weights.
Tensor evaluate_on(const Model& model, const Node& node, const Recording& tensors);

}  // namespace whydiff::generation
