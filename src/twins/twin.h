#pragma once

#include "core/recording.h"
#include "ir/edges.h"

namespace whydiff {

/// How the tensors of a quantized or converted model answer to those of its original.
class Twin {
 public:
  /// What the twin has in place of one of the original's tensors.
  struct Counterpart {
    /// As its readers see it: after any Q/DQ pair.
    std::string tensor;
    /// The same before it was quantized, if the twin computes that.
    std::string unquantized;
    /// The names of its grid, if it is quantized.
    std::string scale;
    std::string zero_point;
  };

  /// Throws unless the two have the same inputs and as many outputs.
  Twin(const Graph& original, const Graph& twin);

  /// The twin's tensors under the original's names. Those that it keeps as integers are dequantized.
  Recording renamed(const Recording& recording) const;
  const Counterpart& counterpart(const std::string& tensor) const { return counterparts_.at(tensor); }
  /// The original's name for one of the twin's outputs.
  const std::string& original_output(const std::string& output) const { return outputs_.at(output); }
  /// The twin's node of the same operator that has this one's name or result, if any.
  const Node* node_for(const Node& original) const;

 private:
  Counterpart follow(const std::string& tensor) const;
  /// The counterpart for an integer tensor, which has no scale if its grid cannot be found.
  Counterpart on_grid(const std::string& tensor) const;

  const Graph* graph_;
  Edges edges_;
  std::map<std::string, Counterpart> counterparts_;
  std::map<std::string, std::string> outputs_;
  std::map<std::string, const Node*> nodes_;
};

}  // namespace whydiff
