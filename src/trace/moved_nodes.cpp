#include "trace/moved_nodes.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <utility>

#include "device/simulation.h"
#include "ir/origin.h"

namespace whydiff {
namespace {

/// How many nodes from one that moved its fusion is taken to reach, in the order tried. A spelt-out norm takes all.
constexpr std::array kReaches{1, 2, 4, 8};
/// For giving tensors back. Each trial compiles a model, which on an NPU takes long.
constexpr std::size_t kMostReleases = 12;

/// The tensors at the nodes that are less than `reach` before or after this one, the nearest first.
Names tensors_near(const Graph& graph, const Edges& edges, std::size_t position, int reach) {
  Names tensors;
  NameSet seen;
  std::set<std::size_t> before{position};
  std::set<std::size_t> after{position};
  const auto add_those_at = [&](const Node& node) {
    for (const Names& names : {node.reads(), node.outputs}) {
      for (const std::string& name : names) {
        if (!name.empty() && seen.insert(name).second) tensors.push_back(name);
      }
    }
  };
  for (int distance = 0; distance < reach; ++distance) {
    for (const std::size_t earlier : std::exchange(before, {})) {
      add_those_at(graph.nodes[earlier]);
      for (const std::string& name : graph.nodes[earlier].reads()) {
        if (const std::optional<std::size_t> maker = edges.producer(name)) before.insert(*maker);
      }
    }
    for (const std::size_t later : std::exchange(after, {})) {
      add_those_at(graph.nodes[later]);
      for (const std::string& name : graph.nodes[later].outputs)
        after.insert(edges.consumers(name).begin(), edges.consumers(name).end());
    }
  }
  return tensors;
}

/// Withholds ever more around each node until it is back, then gives back what it can do without. A model repeats its
/// layers, so each trial tests something for every node at once.
class MoveSearch {
 public:
  MoveSearch(const Graph& graph, const NameTest& may_withhold, const MoveTrial& trial)
      : graph_(graph), edges_(graph), may_withhold_(may_withhold), trial_(trial) {}

  NameSet search(NodeList away) {
    for (const int reach : kReaches) {
      if (!away.empty()) away = bring_back(away, reach);
    }
    for (std::size_t left = kMostReleases; left > 0; --left) release_some(left);
    return withheld();
  }

 private:
  NameSet withheld() const {
    NameSet tensors;
    for (const auto& [position, suspects] : suspects_) tensors.insert(suspects.begin(), suspects.end());
    return tensors;
  }

  /// Gives the nodes that are still away.
  NodeList bring_back(NodeList away, int reach) {
    for (const std::size_t position : away) {
      Names& suspects = suspects_[position] = tensors_near(graph_, edges_, position, reach);
      std::erase_if(suspects, std::not_fn(may_withhold_));
    }
    if (const std::optional<NodeList> moved = trial_(withheld()))
      std::erase_if(away, [&](std::size_t position) { return !std::ranges::binary_search(*moved, position); });
    for (const std::size_t position : away) suspects_.erase(position);
    return away;
  }

  /// The farthest of each node's untested suspects, as many as it takes to be done in the trials that are left.
  NameSet next_to_release(std::size_t trials_left) const {
    NameSet released;
    for (auto [position, untested] : suspects_) {
      // With two nodes' choices among its suspects, a move would not tell which did it.
      if (std::ranges::any_of(untested, [&](const std::string& name) { return released.contains(name); })) continue;
      std::erase_if(untested, [&](const std::string& name) { return needed_.contains(name); });
      const auto count = static_cast<std::ptrdiff_t>((untested.size() + trials_left - 1) / trials_left);
      released.insert(untested.end() - count, untested.end());
    }
    return released;
  }

  void release_some(std::size_t trials_left) {
    const NameSet released = next_to_release(trials_left);
    if (released.empty()) return;
    NameSet kept = withheld();
    std::erase_if(kept, [&](const std::string& name) { return released.contains(name); });
    const std::optional<NodeList> moved = trial_(kept);
    for (const auto& [position, suspects] : suspects_) {
      if (moved && !std::ranges::binary_search(*moved, position)) continue;
      for (const std::string& name : suspects) {
        if (released.contains(name)) needed_.insert(name);
      }
    }
    for (auto& [position, suspects] : suspects_)
      std::erase_if(suspects, [&](const auto& name) { return released.contains(name) && !needed_.contains(name); });
  }

  const Graph& graph_;
  const Edges edges_;
  const NameTest& may_withhold_;
  const MoveTrial& trial_;
  /// For each node that is back, the tensors that are withheld for it, the nearest first.
  std::map<std::size_t, Names> suspects_;
  NameSet needed_;
};

}  // namespace

std::string first_output_of(const Node& node) {
  const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return output == node.outputs.end() ? "" : *output;
}

Providers providers_in(const std::optional<Placement>& placement, const Graph& graph, const NodeList& nodes) {
  if (!placement || (!placement->share && placement->others.empty())) return {};
  const Names& others = placement->others;
  const NameSet fallen(placement->fallen_nodes.begin(), placement->fallen_nodes.end());
  const Edges edges(graph);
  Providers providers;
  const auto find_provider = [&](const Node& node) -> std::string {
    if (others.empty()) return placement->asked;
    if (std::string told = provider_of(placement->ran_on, node); !told.empty()) return told;
    if (placement->share == 0 || fallen.contains(shown_name(node))) return others.size() == 1 ? others.front() : "";
    if (placement->ran_on.empty()) return "";
    for (const std::size_t reader : edges.consumers(first_output_of(node))) {
      if (std::string its = provider_of(providers, graph.nodes[reader]); !its.empty()) return its;
    }
    return "";
  };
  for (const std::size_t position : std::views::reverse(nodes)) {
    const Node& node = graph.nodes[position];
    if (std::string provider = find_provider(node); !provider.empty())
      providers[first_output_of(node)] = std::move(provider);
  }
  return providers;
}

Providers providers_in(const std::optional<Placement>& placement, const Graph& graph) {
  NodeList all(graph.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  return providers_in(placement, graph, all);
}

std::string provider_of(const Providers& providers, const Node& node) {
  const auto found = providers.find(first_output_of(node));
  return found == providers.end() ? "" : found->second;
}

NodeList moved_nodes(const Graph& graph, const std::optional<Placement>& untouched, const Providers& exposed) {
  const auto is_elsewhere = [&](const auto& entry) { return entry.second != untouched->asked; };
  if (!untouched || std::ranges::none_of(exposed, is_elsewhere)) return {};
  const Providers before = providers_in(untouched, graph);
  // Runtimes fold weights and shapes, or leave them to the CPU, as they see fit.
  const NameSet data = data_tensors(graph);
  NodeList moved;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    const std::string now = provider_of(exposed, node);
    if (now.empty() || now == untouched->asked || provider_of(before, node) != untouched->asked) continue;
    const bool is_own_edit = shown_type(node) != node.op_type;
    if (data.contains(first_output_of(node)) && !is_own_edit) moved.push_back(position);
  }
  return moved;
}

NameSet exposures_that_move(const Graph& graph, const NodeList& moved, const NameTest& may_withhold,
                            const MoveTrial& trial) {
  return MoveSearch(graph, may_withhold, trial).search(moved);
}

}  // namespace whydiff
