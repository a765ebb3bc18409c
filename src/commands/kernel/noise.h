#pragma once

#include <span>

#include "commands/kernel/terms.h"

namespace whydiff::kernel {

/// The builds whose results count as right.
struct Panel {
  Build* reference = nullptr;
  /// The reference in double, if the case is in float and there is one.
  Build* truth = nullptr;
  /// The reference as it could legally have been compiled instead.
  std::vector<Build*> rivals;
  /// How many terms an atomic sum may have; 0 if the kernel has no atomics.
  std::int64_t atomic_terms = 0;
  /// Set if the reference's sums count as right in any order.
  const Terms* terms = nullptr;

  /// The score above which a step is wrong.
  double limit() const;
};

/// What a panel gives for the jittered copies of one state, and the rounding noise in each element of that.
struct Noise {
  Frames reference;
  /// The truth's results and the rivals'.
  std::vector<Frames> others;
  /// The mean size of the finite values.
  Row size;
  /// The RMS difference between two jittered copies.
  Row spread;
  /// The most that another order of its sum can change; empty unless the panel allows that.
  Row order;
  /// What rounding the inputs and the result causes, whatever the kernel does in between.
  Row inevitable;
  /// That, or the panel's RMS error if it is larger.
  Row total;
  /// An error or a jump of this size is gross: in the leading digits of the element, and of the others in its result.
  Row gross;
};

Noise measure_noise(const Panel& panel, std::span<const Sample> copies, Perturber& perturber);

/// How far the reference's results at the two nudges are from a straight line through `middle`, its result at the
/// sample: rounding noise where the kernel is smooth, and the height of the step where a branch flips.
Row bend_at(Build& reference, const Sample& sample, const Row& middle, int ulps, Perturber& perturber);

/// Whether the panel's truth solves the same problem as its reference. It does not if, say, a random number generator
/// depends on sizeof(REAL), and its errors would then excuse any defect.
bool has_plausible_truth(const Panel& panel, std::span<const Sample> copies, Perturber& perturber);

}  // namespace whydiff::kernel
