#pragma once

#include "commands/pytorch/trace.h"

namespace whydiff::pytorch {

/// The tensors of a module's run in float64, beside those of its ONNX file on exact.
class Lineup {
 public:
  /// A call, and the node that stands for it and gives something else.
  struct Pair {
    std::string in_module;
    std::string in_file;
    /// The nodes since the tensors on which both agree.
    NodeList nodes;
  };

  /// Tensors match if they hold the same values in the same order, to within this relative error.
  Lineup(const Trace& module, const Truth& file, double tolerance);

  /// The calls and the nodes behind these outputs, back to the tensors that match.
  NodeList unmatched_calls(const Names& outputs) const;
  NodeList unmatched_nodes(const Names& outputs) const;
  /// Those that may stand for the call's result: of its size, and made from the same tensors. The likeliest is first.
  std::vector<Pair> partners_of(const std::string& result, const NodeList& nodes) const;
  /// Whether the module has these values among its weights, perhaps transposed.
  bool has_weight(const Tensor& weight) const;
  bool matches(const Tensor& in_module, const Tensor& in_file) const;

 private:
  void match_all();
  /// What a tensor of the module was only moved from.
  std::string origin_of(std::string result) const;
  NameSet origins_in_module(const std::string& result) const;
  NameSet origins_in_file(const NodeList& nodes) const;

  const Trace& module_;
  const Edges calls_;
  const Truth& file_;
  double tolerance_;
  NameSet matched_results_;
  /// For each matched tensor of the file, the module's.
  std::map<std::string, Names> partners_;
};

/// The error of one against the other, if they have as many values. Otherwise Inf.
double level_in_order(const Tensor& a, const Tensor& b);

}  // namespace whydiff::pytorch
