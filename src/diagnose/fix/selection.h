#pragma once

#include "diagnose/fix/ranges.h"
#include "diagnose/fix/trials.h"

namespace whydiff {

/// Chooses the nodes to keep in f32.
class Selection {
 public:
  using TruthOf = std::function<std::shared_ptr<const Truth>(std::size_t sample)>;

  Selection(const Graph& graph, const Mixer& mixer, const Ranges& ranges, Trials& trials, TruthOf truth_of);

  /// Finds a set that passes, and from which no node can be dropped. If even the whole model in f32 fails, it gives
  /// that result.
  TrialResult search();

  const NodeSet& kept() const { return kept_; }
  /// The result with nothing kept.
  const TrialResult& plain() const { return plain_; }
  /// The result with every node kept that has values out of range.
  const TrialResult& in_range() const { return in_range_; }
  /// Why a kept node is.
  KeptNode account_of(std::size_t position) const;

 private:
  TrialResult attempt(const NodeSet& kept);
  NodeList ranked_by_error(std::size_t sample) const;
  void add_for_precision(std::size_t sample);
  std::vector<NodeList> groups() const;
  TrialResult try_without(const NodeList& nodes);
  void prune();

  const Graph& graph_;
  const Edges edges_;
  const Mixer& mixer_;
  const Ranges& ranges_;
  Trials& trials_;
  TruthOf truth_of_;
  NodeSet kept_;
  TrialResult plain_;
  TrialResult in_range_;
  std::map<NodeSet, TrialResult> results_;
};

}  // namespace whydiff
