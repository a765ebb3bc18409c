#pragma once

#include "diagnose/examination.h"

namespace whydiff {

/// How the tensors of a quantized or converted model answer to those of its original.
class Twin {
 public:
  /// Throws unless the two have as many outputs.
  Twin(const Graph& original, const Graph& twin);

  /// The twin's tensors under the original's names, each as its readers see it: after any Q/DQ pair.
  Recording renamed(const Recording& recording) const;
  /// The original's name for one of the twin's outputs.
  const std::string& original_output(const std::string& output) const { return outputs_.at(output); }

  /// Why the twin's exact outputs miss the original's `goals`.
  std::vector<Finding> explain(Truth& original, const Truth& twin, const Names& goals, const Options& options,
                               Spill& spill) const;

 private:
  struct Counterpart {
    std::string tensor;
    /// The QuantizeLinear that it passed through, if any.
    const Node* quantizer = nullptr;
  };

  Counterpart follow(const std::string& tensor) const;
  std::string split_error(const Truth& twin, const std::string& tensor, const Tensor& replayed,
                          Evidence& evidence) const;

  const Graph* graph_;
  Edges edges_;
  std::map<std::string, Counterpart> counterparts_;
  std::map<std::string, std::string> outputs_;
};

}  // namespace whydiff
