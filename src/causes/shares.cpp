#include "causes/shares.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/ranking.h"
#include "core/progress.h"
#include "findings/options.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// Stands for an infinite error, so that squares can still be added.
constexpr double kHugeError = 1e6;

constexpr std::size_t kSharesListed = 5;
/// Less would be listed as 0%.
constexpr double kLeastShare = 0.005;

struct Group {
  Names tensors;
  double error = 0;
};

}  // namespace

Names float_goals(const Truth& truth, const Names& goals) {
  const auto is_float_tensor = [&](const std::string& name) {
    return truth.facts.contains(name) && is_float(truth.facts.at(name).type) && !truth.edges.is_constant(name);
  };
  Names candidates = goals;
  for (const std::size_t position : truth.edges.nodes_behind(goals, is_float_tensor)) {
    for (const std::string& name : truth.node(position).reads()) candidates.push_back(name);
  }
  std::erase_if(candidates, std::not_fn(is_float_tensor));
  return candidates.empty() ? goals : candidates;
}

std::vector<Share> largest_shares(Truth& truth, const Alterations& errors, const Names& goals) {
  Names measured = float_goals(truth, goals);
  int runs = 0;
  const auto group_of = [&](Names tensors) {
    report_progress("measuring each layer's share", ++runs, kMostShareRuns);
    Alterations chosen;
    for (const std::string& name : tensors) chosen[name] = errors.at(name);
    Group group{std::move(tensors)};
    for (const auto& [name, output] : truth.simulate(chosen, measured).value_or(TensorMap{})) {
      const auto metrics = measure_alike(load(truth.tensors, name), output);
      group.error = std::max(group.error, metrics ? std::min(error_level(*metrics), kHugeError) : kHugeError);
    }
    return group;
  };

  Names ordered = activations_of(truth.model.graph);
  std::erase_if(ordered, [&](const std::string& name) { return !errors.contains(name); });
  std::vector<Group> groups{group_of(ordered)};
  // The errors may all come after the last float tensors.
  if (groups.front().error == 0) {
    measured = goals;
    groups = {group_of(ordered)};
  }
  const auto is_divisible = [](const Group& group) { return group.tensors.size() > 1; };
  for (;;) {
    std::ranges::sort(groups, std::greater(), &Group::error);
    auto next = std::ranges::find_if(groups, is_divisible);
    if (next == groups.end() || next - groups.begin() >= kSharesListed || next->error == 0) break;
    if (runs >= kMostShareRuns / 2) {
      // With runs getting scarce, follow the groups that cost most for their size, so that single places are reached.
      const auto density = [&](const Group& group) {
        return is_divisible(group) ? group.error / std::sqrt(group.tensors.size()) : 0;
      };
      next = std::ranges::max_element(groups, {}, density);
      if (runs >= kMostShareRuns && !std::ranges::all_of(groups, is_divisible)) break;
    }
    const Names tensors = std::move(next->tensors);
    const auto middle = tensors.begin() + static_cast<std::ptrdiff_t>(tensors.size() / 2);
    *next = group_of({tensors.begin(), middle});
    groups.push_back(group_of({middle, tensors.end()}));
  }

  double total = 0;
  for (const Group& group : groups) total += group.error * group.error;
  std::vector<Share> shares;
  for (const Group& group : groups) {
    if (group.tensors.size() != 1 || group.error == 0 || shares.size() == kSharesListed) continue;
    const double fraction = group.error * group.error / total;
    if (shares.empty() || fraction >= kLeastShare) shares.push_back({group.tensors[0], group.error, fraction});
  }
  return shares;
}

std::vector<Share> all_shares(Truth& truth, const Alterations& errors, const Names& goals) {
  Names ordered = activations_of(truth.model.graph);
  std::erase_if(ordered, [&](const std::string& name) { return !errors.contains(name); });
  std::vector<Alterations> places;
  for (const std::string& name : ordered) places.push_back({{name, errors.at(name)}});
  const std::vector<Cost> costs = costs_of(truth, places, goals);
  double total = 0;
  for (const Cost& cost : costs) total += cost.square;
  std::vector<Share> shares;
  for (std::size_t i = 0; i < costs.size(); ++i) {
    if (costs[i].square > 0) shares.push_back({ordered[i], std::sqrt(costs[i].square), costs[i].square / total});
  }
  std::ranges::stable_sort(shares, std::greater(), &Share::fraction);
  return shares;
}

std::vector<Share> worth_listing(std::vector<Share> ranked) {
  ranked.resize(std::min(ranked.size(), kSharesListed));
  while (ranked.size() > 1 && ranked.back().fraction < kLeastShare) ranked.pop_back();
  return ranked;
}

void place_shares(const Truth& truth, const std::function<NodeList(const std::string&)>& nodes_of,
                  std::vector<Share>& shares, Finding& finding) {
  for (Share& share : shares) share.nodes = truth.node_names(nodes_of(share.tensor));
  if (!shares.empty()) std::tie(finding.nodes, finding.tensor) = std::pair(shares[0].nodes, shares[0].tensor);
}

}  // namespace whydiff
