#include "causes/probe.h"

#include <fmt/core.h>
#include <algorithm>

#include "causes/search.h"
#include "core/progress.h"
#include "trace/capture.h"

namespace whydiff {
namespace {

/// Enough for a group of a dozen nodes among thousands. The smallest witness so far is kept.
constexpr int kMostProbes = 120;

/// Such a node comes with whichever reads it, and its result would be costly to expose.
bool prepares_weights(const Truth& truth, std::size_t position) {
  return std::ranges::all_of(truth.node(position).outputs, [&](const std::string& name) {
    return truth.edges.is_constant(name) && !truth.edges.is_output(name);
  });
}

class Narrower {
 public:
  Narrower(const Truth& truth, const std::function<bool(const Probe&)>& shows, const ProbeRules& rules)
      : truth_(truth), shows_(shows), rules_(rules) {}

  std::optional<Witness> search() {
    NodeList nodes = whole_model(truth_).nodes;
    if (!shows(nodes)) return std::nullopt;
    for (std::size_t clean = 0; clean + 1 < nodes.size();) {
      const std::size_t middle = (clean + nodes.size()) / 2;
      if (shows(first(nodes, middle))) {
        nodes.resize(middle);
      } else {
        clean = middle;
      }
    }
    if (!rules_.may_cut) return Witness{best_, {nodes.back()}};

    nodes = nearest_first(nodes);
    std::size_t count = 1;
    while (count < nodes.size() && !shows(first(nodes, count))) count *= 2;
    minimal_subset(first(nodes, count), [&](const NodeList& some) { return shows(some); });
    try_weights();
    return Witness{best_, best_.nodes};
  }

 private:
  static NodeList first(NodeList nodes, std::size_t count) {
    nodes.resize(std::min(count, nodes.size()));
    return nodes;
  }

  /// The last node, those that it depends on, then the others, which may still share its memory.
  NodeList nearest_first(NodeList nodes) const {
    const NodeList behind = truth_.edges.nodes_behind(outputs_of(truth_.model.graph, {nodes.back()}));
    std::ranges::reverse(nodes);
    std::ranges::stable_partition(nodes,
                                  [&](std::size_t position) { return std::ranges::binary_search(behind, position); });
    return nodes;
  }

  /// The fault may be in a node that only came along.
  void try_weights() {
    Names weights;
    for (const std::size_t position : best_.nodes) {
      std::ranges::copy_if(truth_.node(position).reads(), std::back_inserter(weights),
                           [&](const std::string& name) { return truth_.edges.is_constant(name); });
    }
    for (const std::size_t position : truth_.edges.nodes_behind(weights)) {
      if (shows({position})) return;
    }
  }

  bool shows(const NodeList& nodes) {
    const Probe probe = with_ends_exposed(truth_, nodes, rules_.also_exposed);
    const auto [known, is_new] = results_.emplace(probe.nodes, false);
    if (!is_new || probe.exposed.empty() || std::ssize(results_) > kMostProbes) return known->second;
    report_progress(fmt::format("trying {} by themselves", counted(nodes.size(), "node")));
    known->second = shows_(probe);
    if (known->second && (best_.nodes.empty() || nodes.size() <= best_.nodes.size())) best_ = probe;
    return known->second;
  }

  const Truth& truth_;
  const std::function<bool(const Probe&)>& shows_;
  const ProbeRules& rules_;
  std::map<NodeList, bool> results_;
  Probe best_;
};

}  // namespace

Probe with_ends_exposed(const Truth& truth, NodeList nodes, const NameSet& also) {
  std::ranges::sort(nodes);
  Names exposed = outputs_of(truth.model.graph, nodes);
  std::erase_if(exposed, [&](const std::string& name) {
    const auto is_inside = [&](std::size_t reader) { return std::ranges::binary_search(nodes, reader); };
    if (truth.edges.is_output(name) || also.contains(name)) return false;
    return truth.sequences.contains(name) || std::ranges::all_of(truth.edges.consumers(name), is_inside);
  });
  return {std::move(nodes), std::move(exposed)};
}

Probe whole_model(const Truth& truth, const NameSet& also) {
  NodeList nodes = truth.edges.nodes_behind(names_of(truth.model.graph.outputs));
  std::erase_if(nodes, [&](std::size_t position) { return prepares_weights(truth, position); });
  return with_ends_exposed(truth, std::move(nodes), also);
}

TensorMap load_probe(Session& session, const Truth& truth, const Recording& known, const std::optional<Probe>& probe) {
  const Model& model = truth.model;
  if (probe) {
    const Names made = outputs_of(model.graph, probe->nodes);
    const NameSet inside(made.begin(), made.end());
    return load_part(session, model, truth.facts, probe->exposed, known,
                     [&](const std::string& name) { return !inside.contains(name); });
  }
  session.load(model);
  TensorMap feed;
  for (const ValueInfo& input : model.graph.inputs) feed[input.name] = load(known, input.name);
  return feed;
}

Recording outside_of(const Truth& truth, Recording known, const std::optional<Probe>& probe) {
  const Graph& graph = truth.model.graph;
  for (const std::string& name : probe ? outputs_of(graph, probe->nodes) : computed_tensors(graph)) known.erase(name);
  return known;
}

std::optional<Witness> narrow_down(const Truth& truth, const std::function<bool(const Probe&)>& shows,
                                   const ProbeRules& rules) {
  return Narrower(truth, shows, rules).search();
}

}  // namespace whydiff
