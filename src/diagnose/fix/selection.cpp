#include "diagnose/fix/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "diagnose/search.h"

namespace whydiff {
namespace {

/// A node that amplifies errors needs precise inputs too, so it passes this much of its blame to their nodes.
constexpr double kInheritedBlame = 0.5;
/// Stands for the error of a tensor with misplaced NaN or Inf.
constexpr double kRuinedLevel = 10;

}  // namespace

Selection::Selection(const Graph& graph, const Mixer& mixer, const Ranges& ranges, Trials& trials, TruthOf truth_of)
    : graph_(graph), edges_(graph), mixer_(mixer), ranges_(ranges), trials_(trials), truth_of_(std::move(truth_of)) {}

TrialResult Selection::attempt(const NodeSet& kept) {
  if (results_.contains(kept)) return results_.at(kept);
  report_progress(fmt::format("trial {}, with {} in f32", trials_.count() + 1, counted(kept.size(), "node")));
  return results_[kept] = trials_.attempt(mixer_.mixed(kept).graph);
}

/// The choices that are not kept, those first at which the error grows most.
NodeList Selection::ranked_by_error(std::size_t sample) const {
  const std::shared_ptr<const Truth> truth = truth_of_(sample);
  const Revision revision = mixer_.mixed(kept_);
  std::map<std::string, std::string> true_names;
  for (std::size_t i = 0; i < revision.origins.size(); ++i) {
    const std::optional<std::size_t> origin = revision.origins[i];
    for (std::size_t output = 0; origin && output < graph_.nodes[*origin].outputs.size(); ++output)
      true_names[revision.graph.nodes[i].outputs[output]] = graph_.nodes[*origin].outputs[output];
  }
  std::map<std::string, double> levels;
  trials_.observe(revision.graph, sample, [&](const std::string& name, const Tensor& tensor) {
    const auto found = true_names.find(name);
    if (found == true_names.end() || !truth->tensors.contains(found->second)) return;
    levels[found->second] = std::min(level_between(load(truth->tensors, found->second), tensor), kRuinedLevel);
  });
  const auto variance_of = [&](const Names& names) {
    double most = 0;
    for (const std::string& name : names) most = std::max(most, std::pow(levels[mixer_.source_of(name)], 2));
    return most;
  };
  std::vector<double> blame(graph_.nodes.size());
  for (std::size_t position = blame.size(); position-- > 0;) {
    const Node& node = graph_.nodes[position];
    blame[position] = std::max(blame[position], variance_of(node.outputs) - variance_of(node.inputs));
    for (const std::string& name : node.inputs) {
      if (const auto producer = edges_.producer(mixer_.source_of(name)))
        blame[*producer] = std::max(blame[*producer], kInheritedBlame * blame[position]);
    }
  }
  NodeList nodes = mixer_.choices();
  std::erase_if(nodes, [&](std::size_t position) { return kept_.contains(position); });
  std::ranges::stable_sort(nodes, std::greater(), [&](std::size_t position) { return blame[position]; });
  return nodes;
}

void Selection::add_for_precision(std::size_t sample) {
  const NodeSet base = kept_;
  const auto with = [&](const NodeList& more) {
    NodeSet nodes = base;
    nodes.insert(more.begin(), more.end());
    return nodes;
  };
  kept_ =
      with(minimal_subset(ranked_by_error(sample), [&](const NodeList& more) { return attempt(with(more)).passes; }));
}

/// The kept nodes, split where no tensor joins them.
std::vector<NodeList> Selection::groups() const {
  std::vector<NodeList> groups;
  for (const std::size_t position : kept_) {
    NodeList group{position};
    const auto feeds_it = [&](std::size_t other) {
      return std::ranges::any_of(graph_.nodes[position].inputs, [&](const std::string& name) {
        return edges_.producer(mixer_.source_of(name)) == other;
      });
    };
    std::erase_if(groups, [&](const NodeList& other) {
      const bool joins = std::ranges::any_of(other, feeds_it);
      if (joins) group.insert(group.end(), other.begin(), other.end());
      return joins;
    });
    groups.push_back(std::move(group));
  }
  return groups;
}

/// Drops the nodes if the outputs allow it.
TrialResult Selection::try_without(const NodeList& nodes) {
  NodeSet rest = kept_;
  for (const std::size_t position : nodes) rest.erase(position);
  TrialResult result = attempt(rest);
  if (result.passes) kept_ = std::move(rest);
  return result;
}

void Selection::prune() {
  // Half of a group can be worse than none of it, as when a mask leaves f32 and becomes Inf.
  for (const NodeList& group : groups()) try_without(group);
  for (NodeSet before; before != kept_;) {
    before = kept_;
    for (const std::size_t position : before) try_without({position});
  }
}

TrialResult Selection::search() {
  plain_ = attempt({});
  const NodeList choices = mixer_.choices();
  for (const std::size_t position : choices) {
    if (ranges_.trouble_at(graph_.nodes[position])) kept_.insert(position);
  }
  in_range_ = attempt(kept_);
  if (plain_.passes) {
    kept_.clear();
  } else if (!in_range_.passes) {
    if (TrialResult at_best = attempt({choices.begin(), choices.end()}); !at_best.passes) return at_best;
    add_for_precision(in_range_.sample);
  }
  prune();
  return attempt(kept_);
}

KeptNode Selection::account_of(std::size_t position) const {
  const Node& node = graph_.nodes[position];
  NodeSet rest = kept_;
  rest.erase(position);
  const KeptNode rounding{node.name, node.op_type, "rounding", "the outputs need its digits"};
  KeptNode account = ranges_.trouble_at(node).value_or(rounding);
  account.otherwise = results_.at(rest).text;
  return account;
}

}  // namespace whydiff
