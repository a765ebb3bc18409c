#pragma once

#include "kernel/runs.h"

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
};

/// For each owner. Coupled ones share a result.
std::vector<Growth> measure_growth(Build& build, std::int64_t steps, const Row& scales, bool coupled,
                                   Perturber& perturber);

/// The start, with its float states moved by up to this share of themselves.
Sample perturbed_start(const Build& build, double share, Perturber& perturber);

struct Settling {
  int runs = 0;
  std::int64_t steps = 0;
  /// For each owner, of which only the items asked about count: whether runs came to rest on different points.
  std::vector<bool> is_transient;
};

/// Nothing if the runs would take too long.
std::optional<Settling> find_transients(Build& build, std::int64_t steps, const Row& scales,
                                        const std::vector<std::size_t>& items, Perturber& perturber);

}  // namespace whydiff::kernel
