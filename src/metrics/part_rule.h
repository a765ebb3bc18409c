#pragma once

#include <optional>
#include <vector>

#include "core/statistics.h"
#include "metrics/moments.h"

// Whether some values of a tensor are wrong at their own scale, or only hold noise.

namespace whydiff::metrics {

/// What is usual among the cells of a partition.
struct Peers {
  /// Of the cells that hold the large values: their size, and the noise that their errors show.
  double size = 0;
  double noise = 0;
  /// How much the values within a cell vary.
  double variation = 0;
  /// Among more cells, more unlikely things happen by chance.
  double count = 1;
  /// Whether they are only neighbours, where other cells are channels, rows or the like.
  bool are_runs = false;
};

class PartRule {
 public:
  /// `large_error` is the relative error of the tensor's large values.
  PartRule(const Metrics& whole, double large_error);

  /// If not, the figures for the whole tensor say all.
  bool applies() const;
  bool may_mix_units() const;
  bool is_negligible(double error) const { return error <= negligible_; }
  Peers peers_among(const std::vector<Moments>& cells) const;
  /// The part, without its place, if its error is more than noise.
  std::optional<Part> judge(const Moments& cell, const Peers& peers) const;
  /// For all the values together, which have no peers to show what noise is.
  std::optional<Part> judge_all(const Moments& all) const;

 private:
  std::optional<Part> measured(const Moments& cell, double usual_variation) const;
  bool is_lost_variable(const Moments& cell) const;
  bool is_tipped(const Moments& cell) const;

  const Metrics& whole_;
  double peak_;
  /// Large values do not make an error of a probability's size negligible.
  double unit_;
  double negligible_;
  bool has_steps_;
};

}  // namespace whydiff::metrics
