#pragma once

#include "commands/kernel/runs.h"

/// Experiments on how the problem itself treats small differences. They explain a separation, and acquit nothing.
namespace whydiff::kernel {

/// Whether changing some items' states changes the next states of others.
bool is_coupled(Build& build, const Sample& state, Perturber& perturber);

/// How a small perturbation of one owner grows.
struct Growth {
  /// The finite-time Lyapunov exponent, per step. NaN if the state is never finite.
  double exponent = NAN;
  /// The largest factor by which it grew over any stretch of the run.
  double gain = 1;

  bool is_chaotic() const { return gain >= kChaoticGain; }
};

/// For each owner. Coupled ones share a result.
std::vector<Growth> measure_growth(Build& build, std::int64_t steps, const Row& scales, bool coupled,
                                   Perturber& perturber);

/// The start, with its float states moved by up to this share of themselves.
Sample perturbed_start(const Build& build, double share, Perturber& perturber);

/// The search for transient chaos: longer runs from perturbed starts, which may come to rest on different points.
class Settling {
 public:
  Settling() = default;
  /// `steps` is the case's.
  Settling(const Build& build, std::int64_t steps);

  /// Whether one more run could tell something about these items. Never, if the runs would take too long.
  bool needs_run(const std::vector<std::size_t>& items) const;
  void add_run(Build& build, const Row& scales, Perturber& perturber);

  int runs() const { return runs_; }
  std::int64_t steps() const { return steps_; }
  bool is_transient(std::size_t item) const { return is_transient_[item]; }

 private:
  int runs_ = 0;
  double affordable_ = 0;
  std::int64_t steps_ = 0;
  /// Where each owner first came to rest.
  Row rest_;
  std::vector<bool> has_rested_;
  std::vector<bool> is_transient_;
};

}  // namespace whydiff::kernel
