#include "ir/operators.h"

#include <algorithm>

namespace whydiff {

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace whydiff
