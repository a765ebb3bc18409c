#include "commands/fix/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <span>

#include "commands/fix/ranking.h"
#include "core/progress.h"

namespace whydiff {
namespace {

/// Enough to try each of 32 candidates by itself, or to find five among thousands.
constexpr int kMostOffers = 64;
/// As many as the report lists.
constexpr int kMostTriedAlone = 12;

/// Offers all the groups at once, then the halves of whatever is refused.
void offer_in_halves(std::span<const NodeList> groups, const std::function<bool(const NodeList&)>& accept) {
  std::deque<std::span<const NodeList>> pending;
  if (!groups.empty()) pending.push_back(groups);
  for (int offers = 0; offers < kMostOffers && !pending.empty(); ++offers) {
    const std::span<const NodeList> some = pending.front();
    pending.pop_front();
    NodeList nodes;
    for (const NodeList& group : some) nodes.insert(nodes.end(), group.begin(), group.end());
    if (accept(nodes) || some.size() == 1) continue;
    pending.push_back(some.first(some.size() / 2));
    pending.push_back(some.subspan(some.size() / 2));
  }
}

NodeSet with(NodeSet nodes, std::span<const std::size_t> more) {
  nodes.insert(more.begin(), more.end());
  return nodes;
}

NodeSet without(NodeSet nodes, const NodeList& fewer) {
  for (const std::size_t position : fewer) nodes.erase(position);
  return nodes;
}

}  // namespace

Selection::Selection(const Graph& graph, const Mixer& mixer, const Ranges& ranges, Trials& trials, TruthOf truth_of)
    : graph_(graph),
      mixer_(mixer),
      ranges_(ranges),
      trials_(trials),
      truth_of_(std::move(truth_of)),
      aim_(trials.full_margin()) {}

TrialResult Selection::attempt(const NodeSet& kept, double aim) {
  report_progress(fmt::format("trial {}, with {} in f32", trials_.count() + 1, counted(kept.size(), "node")));
  return trials_.attempt(mixer_.mixed(kept).graph, aim);
}

/// An overflow that these inputs happen to forgive may ruin others, so only what no input changes is put to the test.
void Selection::keep_for_range() {
  std::map<std::string, NodeList> by_constant;
  for (const std::size_t position : mixer_.choices()) {
    if (!ranges_.trouble_at(position)) continue;
    kept_.insert(position);
    if (const auto constant = ranges_.constant_behind(position)) by_constant[*constant].push_back(position);
  }
  std::vector<NodeList> groups;
  groups.reserve(by_constant.size());
  for (auto& [constant, nodes] : by_constant) groups.push_back(std::move(nodes));
  offer_in_halves(groups, [&](const NodeList& nodes) {
    report_progress("moving constants into range");
    if (trials_.moves_an_output(ranges_.limiting(with(clamped_, nodes)))) return false;
    clamped_.insert(nodes.begin(), nodes.end());
    kept_ = without(std::move(kept_), nodes);
    return true;
  });
}

void Selection::keep_for_precision(std::size_t sample) {
  const NodeList ranked = ranked_by_loss(mixer_, kept_, clamped_, trials_, sample, *truth_of_(sample));
  std::size_t too_few = 0;
  std::size_t enough = ranked.size();
  while (enough - too_few > 1) {
    const std::size_t middle = (too_few + enough) / 2;
    (meets_aim(with(kept_, std::span(ranked).first(middle))) ? enough : too_few) = middle;
  }
  std::vector<NodeList> least_first;
  for (std::size_t rank = enough; rank-- > 0;) {
    least_first.push_back({ranked[rank]});
    kept_.insert(ranked[rank]);
    precise_.insert(ranked[rank]);
  }
  offer_in_halves(least_first, [&](const NodeList& nodes) {
    NodeSet rest = without(kept_, nodes);
    if (!meets_aim(rest)) return false;
    kept_ = std::move(rest);
    return true;
  });
}

TrialResult Selection::search() {
  plain_ = attempt({}, 1);
  keep_for_range();
  TrialResult in_range = kept_.empty() ? plain_ : attempt(kept_, 1);
  if (in_range.margin >= aim_) return in_range;
  TrialResult at_best = attempt(with({}, mixer_.choices()), 1);
  has_full_margin_ = at_best.margin >= aim_;
  if (at_best.margin <= in_range.margin) return in_range.passes() ? in_range : at_best;
  aim_ = at_best.margin;
  keep_for_precision(in_range.sample);
  return attempt(kept_, aim_);
}

std::map<std::size_t, KeptNode> Selection::accounts() {
  std::map<std::size_t, KeptNode> accounts;
  int tried = 0;
  for (const std::size_t position : kept_) {
    const Node& node = graph_.nodes[position];
    const KeptNode rounding{node.name, node.op_type, KeptFor::rounding, Obstacle::lost_digits};
    KeptNode& account = accounts[position] =
        precise_.contains(position) ? rounding : ranges_.trouble_at(position).value_or(rounding);
    if (account.reason == KeptFor::headroom) continue;
    if (++tried > kMostTriedAlone) {
      account.otherwise = plain_.error;
      continue;
    }
    const TrialResult alone = attempt(without(kept_, {position}), aim_);
    account.otherwise = alone.error;
    account.is_tried_alone = true;
    if (account.reason == KeptFor::rounding && alone.margin < aim_) account.obstacle = Obstacle::needed_digits;
  }
  return accounts;
}

}  // namespace whydiff
