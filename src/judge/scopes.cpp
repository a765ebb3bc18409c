#include "judge/scopes.h"

#include <algorithm>

#include "findings/facts/flow.h"
#include "findings/instances.h"
#include "ir/onnx/edited.h"
#include "ir/origin.h"

namespace whydiff {
namespace {

/// The nodes of the finding's step that it names, or only those whose change gives the wrong result.
NodeList blamed_in(const Truth& truth, const Side& side, const Finding& finding) {
  const cause_facts::Instance first = instances_of(finding).front();
  const Names names = first.pattern && !first.pattern->node.empty() ? Names{first.pattern->node} : first.nodes;
  const auto named = [&](NodeList nodes) {
    std::erase_if(nodes, [&](std::size_t at) { return std::ranges::count(names, shown_name(truth.node(at))) == 0; });
    return nodes;
  };
  // A twin's wrong weight is the finding's tensor, and its reader the node.
  if (!truth.edges.producer(finding.tensor)) return named(truth.edges.consumers(finding.tensor));
  const auto is_leaf = [&](const std::string& name) { return name != finding.tensor && side.tensors.contains(name); };
  NodeList nodes = named(truth.edges.nodes_behind({finding.tensor}, is_leaf));
  if (!nodes.empty()) return nodes;
  // A fused group's tensors are recorded, and its last node need not be the one that is named.
  nodes = named(truth.edges.nodes_behind({finding.tensor}));
  return nodes.empty() ? nodes : NodeList{nodes.back()};
}

}  // namespace

void add_scope(const Truth& truth, const Side& side, Finding& finding) {
  if (finding.nodes.empty()) return;
  std::vector<const std::vector<Enclosure>*> scopes;
  for (const std::size_t position : blamed_in(truth, side, finding)) {
    if (!truth.node(position).origin.scope.empty()) scopes.push_back(&truth.node(position).origin.scope);
  }
  if (scopes.empty()) return;
  // Only what all of the candidates have in common is said.
  flow_facts::Inside inside;
  for (std::size_t level = 0; level < scopes.front()->size(); ++level) {
    const Enclosure& first = scopes.front()->at(level);
    const auto shares = [&](const auto* scope) { return level < scope->size() && scope->at(level).node == first.node; };
    if (!std::ranges::all_of(scopes, shares)) break;
    const auto iteration = [&](const auto* scope) { return scope->at(level).iteration.value_or(0); };
    const auto [least, most] = std::ranges::minmax(scopes, {}, iteration);
    const bool is_one = iteration(least) == iteration(most);
    inside.scope.push_back({first.node, is_one ? first.iteration : std::nullopt});
    if (!is_one) inside.among = {iteration(least), iteration(most)};
  }
  if (!inside.scope.empty()) finding.facts.emplace_back(FlowFact{std::move(inside)});
}

void note_cut_loops(const Flattening& flat, Facts& notes) {
  NameSet seen;
  for (const Turn& loop : flat.cut_short) {
    if (seen.insert(loop.place.back().node).second)
      notes.emplace_back(FlowFact{flow_facts::LoopCutShort{loop.place.back().node, loop.count}});
  }
}

std::map<std::string, std::int64_t> indexes_of(const Model& model) {
  std::map<std::string, std::int64_t> indexes;
  for (const Model* each : {&as_filed(model), &model}) {
    for (const std::string& name : activations_of(each->graph)) indexes.emplace(name, std::ssize(indexes));
  }
  return indexes;
}

}  // namespace whydiff
