#include "ir/ordering.h"

#include <algorithm>
#include <queue>

#include "core/error.h"

namespace whydiff {

NodeList sort_nodes(std::vector<Node>& nodes, const std::string& path) {
  std::unordered_map<std::string, std::size_t> producers;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& name : nodes[node].outputs) {
      if (!name.empty() && !producers.emplace(name, node).second) {
        throw Error("{} is not a valid model: two nodes compute \"{}\". Export it again.", path, name);
      }
    }
  }
  std::vector<NodeList> followers(nodes.size());
  std::vector<std::size_t> waiting(nodes.size());
  std::priority_queue<std::size_t, NodeList, std::greater<>> ready;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& name : nodes[node].reads()) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      followers[producer->second].push_back(node);
      ++waiting[node];
    }
    if (waiting[node] == 0) ready.push(node);
  }
  NodeList order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t follower : followers[order.back()]) {
      if (--waiting[follower] == 0) ready.push(follower);
    }
  }
  if (order.size() < nodes.size()) {
    const auto stuck = std::ranges::find_if(waiting, [](std::size_t count) { return count > 0; }) - waiting.begin();
    throw Error("{} is not a valid model: node \"{}\" depends on a cycle. Export it again.", path, nodes[stuck].name);
  }
  std::vector<Node> sorted;
  for (const std::size_t node : order) sorted.push_back(std::move(nodes[node]));
  nodes = std::move(sorted);
  return order;
}

}  // namespace whydiff
