#pragma once

#include "commands/kernel/build.h"
#include "commands/kernel/samples.h"

namespace whydiff::kernel {

/// Each element of a kernel's results, seen as a sum of terms that come from its float buffers. What another order of
/// that sum can change depends only on these.
struct Terms {
  /// Right to within a factor of about two; 0 for integers.
  Row counts;
  /// The sum of their sizes.
  Row totals;
  /// That over the root of the sum of their squares, which changes little from one state to another.
  Row evenness;

  /// With fewer, any order is within the rounding noise of any other.
  bool is_long_sum(std::size_t element) const;
  /// The most that an order can change, in unit roundoffs, given the element's size and its terms' root sum of squares
  /// in some state. Nearly equal terms come close to it, as their rounding errors all point one way.
  double worst_case(std::size_t element, double size, double norm) const;
  /// The most that an order changes if those errors are unrelated, for the state that was measured or one like it.
  double by_chance(std::size_t element, double size) const;
};

/// Halves ever fewer of the values, chosen at random, and sees which results still change, and by how much.
Terms measure_terms(Build& reference, const Sample& sample, Perturber& perturber);

/// The root sum of squares of the terms, from the RMS difference between two jittered copies.
inline double norm_of_terms(double spread) { return spread * std::sqrt(6.0) / kJitter; }

}  // namespace whydiff::kernel
