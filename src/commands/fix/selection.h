#pragma once

#include "commands/fix/ranges.h"
#include "commands/fix/trials.h"

namespace whydiff {

/// Chooses the nodes to keep in f32. Each trial is a run of the model, so their number grows only with the logarithm
/// of its size. A node that no trial had time to clear stays in f32.
class Selection {
 public:
  using TruthOf = std::function<std::shared_ptr<const Truth>(std::size_t sample)>;

  Selection(const Graph& graph, const Mixer& mixer, const Ranges& ranges, Trials& trials, TruthOf truth_of);

  /// Gives the result of the chosen set. If even the whole model in f32 fails, it gives that result.
  TrialResult search();
  /// Why each kept node is. The first ones are tried alone in f16.
  std::map<std::size_t, KeptNode> accounts();

  const NodeSet& kept() const { return kept_; }
  bool has_full_margin() const { return has_full_margin_; }
  /// The result with nothing kept.
  const TrialResult& plain() const { return plain_; }

 private:
  TrialResult attempt(const NodeSet& kept, double aim);
  bool meets_aim(const NodeSet& kept) { return attempt(kept, aim_).margin >= aim_; }
  void keep_for_range();
  void keep_for_precision(std::size_t sample);

  const Graph& graph_;
  const Mixer& mixer_;
  const Ranges& ranges_;
  Trials& trials_;
  TruthOf truth_of_;
  /// The margin to reach.
  double aim_;
  NodeSet kept_;
  /// In f16, although a constant is out of its range there.
  NodeSet clamped_;
  /// Kept for their digits, and not for their range.
  NodeSet precise_;
  TrialResult plain_;
  bool has_full_margin_ = true;
};

}  // namespace whydiff
