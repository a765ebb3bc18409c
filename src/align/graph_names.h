#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace whydiff::align {

/// What a dumper may name a file after.
enum class Scheme : std::uint8_t {
  tensor,
  node,
  node_and_zero,  ///< "Conv_0" for the only output of "Conv".
  any,            ///< Fits a dump of any scheme, as the name of a graph input does.
};

/// One thing that a name may stand for.
struct Meaning {
  /// A graph input or node output; empty for an initializer.
  std::string tensor;
  Scheme scheme;
  /// The name before it was sanitised.
  std::string spelling;
  /// "input" for a lone graph input, or "output" for a lone output.
  bool is_nickname = false;
};

/// Every name that a model's tensors could be dumped under.
class GraphNames {
 public:
  explicit GraphNames(const Graph& graph);

  /// Whatever the name could be a sanitised form of.
  const std::vector<Meaning>& meanings_of(std::string_view name) const;

 private:
  void add(Meaning meaning);
  void add_node(const Node& node, const std::unordered_map<std::string, bool>& is_graph_output);

  std::unordered_map<std::string, std::vector<Meaning>> meanings_;
};

}  // namespace whydiff::align
