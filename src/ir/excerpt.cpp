#include "ir/excerpt.h"

#include <set>

#include "ir/edges.h"

namespace whydiff {

std::vector<std::size_t> nodes_of(const Graph& graph, const Excerpt& excerpt) {
  std::set<std::string> cuts;
  for (const ValueInfo& cut : excerpt.cuts) cuts.insert(cut.name);
  return Edges(graph).nodes_behind(excerpt.outputs, [&](const std::string& name) { return cuts.contains(name); });
}

}  // namespace whydiff
