#include "exact/operators/ml/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "exact/operators/ml/scores.h"

namespace whydiff::exact {
namespace {

using Test = Forest::Test;

bool passes(const Forest::Place& place, double value) {
  if (std::isnan(value)) return place.missing_passes;
  switch (place.test) {
    case Test::at_most: return value <= place.threshold;
    case Test::below: return value < place.threshold;
    case Test::at_least: return value >= place.threshold;
    case Test::above: return value > place.threshold;
    case Test::equal: return value == place.threshold;
    case Test::unequal: return value != place.threshold;
    default: return std::ranges::count(place.members, value) > 0;
  }
}

Test test_named(const std::string& mode) {
  constexpr std::array<std::string_view, 6> kModes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                   "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF") return Test::leaf;
  const auto* found = std::ranges::find(kModes, mode);
  if (found == kModes.end()) throw Unsupported(fmt::format("a tree with the mode {} is not implemented", mode));
  return static_cast<Test>(found - kModes.begin());
}

const Shape& column(const Call& call, const std::string& name, Index length) {
  const Shape& values = call.ints_attribute(name);
  if (std::ssize(values) != length) throw Error("attribute {} has {} values, not {}", name, values.size(), length);
  return values;
}

/// With their features and thresholds, and nothing else.
std::vector<Forest::Place> branches_at(const Call& call, std::span<const double> thresholds) {
  const Index count = std::ssize(thresholds);
  const Shape& features = column(call, "nodes_featureids", count);
  const Shape missing = call.ints_attribute("nodes_missing_value_tracks_true", {});
  require(missing.empty() || std::ssize(missing) == count, "each node needs a rule for missing values, or none does");
  std::vector<Forest::Place> places(count);
  for (Index i = 0; i < count; ++i) {
    places[i].missing_passes = !missing.empty() && missing[i] != 0;
    places[i].feature = features[i];
    places[i].threshold = thresholds[i];
  }
  return places;
}

Index below(Index count, Index position, std::string_view what) {
  if (position < 0 || position >= count) throw Error("there is no {} {}", what, position);
  return position;
}

void add_members(const Call& call, std::vector<Forest::Place>& places) {
  if (std::ranges::count(places, Test::member, &Forest::Place::test) == 0) return;
  const Reals members(call.tensor_attribute("membership_values"));
  const double* next = members.begin();
  for (Forest::Place& place : places) {
    if (place.test != Test::member) continue;
    require(next != members.end(), "membership_values has too few sets");
    const double* end = std::find_if(next, members.end(), [](double value) { return std::isnan(value); });
    place.members.assign(next, end);
    next = end == members.end() ? end : end + 1;
  }
}

}  // namespace

const std::vector<Forest::Vote>& Forest::votes_for(Index root, std::span<const double> sample) const {
  const Place* place = &places[root];
  for (std::size_t depth = 0; place->test != Test::leaf; ++depth) {
    require(depth < places.size(), "a tree leads in a circle");
    const double value = sample[below(std::ssize(sample), place->feature, "feature")];
    place = &places[passes(*place, value) ? place->if_true : place->if_false];
  }
  return place->votes;
}

Forest forest_by_positions(const Call& call, Index targets) {
  const Reals splits(call.tensor_attribute("nodes_splits"));
  const Reals weights(call.tensor_attribute("leaf_weights"));
  const Integers modes(call.tensor_attribute("nodes_modes"));
  const Index count = splits.size();
  require(modes.size() == count, "each node needs a mode");
  Forest forest{branches_at(call, splits.row(0, count))};
  for (const auto& [side, next] : {std::pair("true", &Forest::Place::if_true), {"false", &Forest::Place::if_false}}) {
    const Shape& ids = column(call, fmt::format("nodes_{}nodeids", side), count);
    const Shape& is_leaf = column(call, fmt::format("nodes_{}leafs", side), count);
    for (Index i = 0; i < count; ++i) {
      forest.places[i].*next =
          is_leaf[i] != 0 ? count + below(weights.size(), ids[i], "leaf") : below(count, ids[i], "node");
    }
  }
  for (Index i = 0; i < count; ++i)
    forest.places[i].test = static_cast<Test>(below(static_cast<Index>(Test::leaf), modes[i], "mode"));
  add_members(call, forest.places);
  const Shape& leaf_targets = column(call, "leaf_targetids", weights.size());
  for (Index i = 0; i < weights.size(); ++i)
    forest.places.push_back({.votes = {{below(targets, leaf_targets[i], "target"), weights[i]}}});
  for (const Index root : call.ints_attribute("tree_roots")) forest.roots.push_back(below(count, root, "node"));
  return forest;
}

Forest forest_by_ids(const Call& call, const std::string& prefix, Index targets) {
  Forest forest{branches_at(call, reals_attribute(call, "nodes_values"))};
  const Index count = std::ssize(forest.places);
  const Shape& trees = column(call, "nodes_treeids", count);
  const Shape& ids = column(call, "nodes_nodeids", count);
  std::map<std::pair<Index, Index>, Index> positions;
  for (Index i = 0; i < count; ++i) positions.emplace_hint(positions.end(), std::pair(trees[i], ids[i]), i);
  require(std::ssize(positions) == count, "two nodes of a tree have one id");
  const auto position_of = [&](Index tree, Index id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) throw Error("tree {} has no node {}", tree, id);
    return found->second;
  };

  const Names modes = call.strings_attribute("nodes_modes");
  require(std::ssize(modes) == count, "each node needs a mode");
  const Shape& if_true = column(call, "nodes_truenodeids", count);
  const Shape& if_false = column(call, "nodes_falsenodeids", count);
  std::vector<bool> has_parent(count);
  for (Index i = 0; i < count; ++i) {
    Forest::Place& place = forest.places[i];
    place.test = test_named(modes[i]);
    if (place.test == Test::leaf) continue;
    has_parent[place.if_true = position_of(trees[i], if_true[i])] = true;
    has_parent[place.if_false = position_of(trees[i], if_false[i])] = true;
  }
  std::set<Index> rooted;
  for (Index i = 0; i < count; ++i) {
    if (!rooted.insert(trees[i]).second) continue;
    require(!has_parent[i], "a tree's first node must be its root");
    forest.roots.push_back(i);
  }

  const std::vector<double> weights = reals_attribute(call, prefix + "_weights");
  const Shape& vote_trees = column(call, prefix + "_treeids", std::ssize(weights));
  const Shape& vote_nodes = column(call, prefix + "_nodeids", std::ssize(weights));
  const Shape& vote_targets = column(call, prefix + "_ids", std::ssize(weights));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    forest.places[position_of(vote_trees[i], vote_nodes[i])].votes.push_back(
        {below(targets, vote_targets[i], prefix), weights[i]});
  }
  return forest;
}

}  // namespace whydiff::exact
