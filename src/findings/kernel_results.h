#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "findings/finding.h"

namespace whydiff {

/// For how many steps rounding alone leaves the results in agreement.
struct Horizon {
  enum class Basis : std::uint8_t {
    measured,
    at_least,   ///< The runs had not parted by their end.
    estimated,  ///< From the other precision's horizon and the Lyapunov exponent.
  };

  std::int64_t steps = 0;
  Basis basis = Basis::measured;
};

/// How the separation of two saved trajectories grows.
enum class SeparationGrowth : std::uint8_t { none, steady, jump, unclear };

/// One item of a kernel's state or of a saved trajectory. A separation is the largest difference between the sides in
/// the item's values, over the item's size. Steps count from 1 in a kernel's run, and from 0 along a time axis.
struct KernelItem {
  std::int64_t item = 0;
  /// Of saved trajectories, if there are several tensors.
  std::string tensor;
  Cause verdict = Cause::consistent;
  double largest_separation = 0;
  double final_separation = 0;
  std::optional<std::int64_t> first_difference_step;
  std::optional<std::int64_t> parting_step;
  /// The target's error in a single step over the reference's rounding, in the case's precision and in double builds.
  std::optional<double> score;
  std::optional<double> double_score;
  /// The least relative error in a step's result that would have been flagged.
  std::optional<double> smallest_defect;
  /// Finite-time, per step.
  std::optional<double> lyapunov_exponent;
  std::optional<Horizon> float_horizon;
  std::optional<Horizon> double_horizon;
  /// Set if perturbed runs were made: whether they settled on different fixed points.
  std::optional<bool> transient;
  /// Of saved trajectories.
  std::optional<SeparationGrowth> growth;
  std::optional<std::int64_t> jump_step;
  /// Which of the item's values jumps, counted in row-major order.
  std::optional<std::int64_t> variable;
};

/// An item's separation over time, decimated: each point is the largest since the one before.
struct SeparationCurve {
  std::int64_t item = 0;
  std::string tensor;
  std::vector<std::int64_t> steps;
  std::vector<double> separations;
};

/// Why the two runs first differ.
struct FirstDifference {
  enum class Source : std::uint8_t { contraction, fast_math, denormals };
  enum class Repeat : std::uint8_t { equal, within_rounding, beyond_rounding };
  enum class Suspect : std::uint8_t { source, options, arguments, range, device };

  std::int64_t step = 0;
  /// How a side compares with its own repeat. Unless they are equal, no setting is tried.
  Repeat repeat = Repeat::equal;
  /// Each is shown by experiment.
  std::vector<Source> sources;
  /// If no source was found, what else the sides differ in.
  std::vector<Suspect> suspects;
  /// SPECs with which whole runs were seen to agree bit for bit, if any were found.
  std::string agreeing_reference;
  std::string agreeing_target;
};

/// What `kernel` and `compare --time-axis` found.
struct KernelResults {
  /// Empty for saved trajectories.
  std::string kernel;
  std::int64_t steps = 0;
  std::int64_t item_count = 0;
  /// All, or if there are very many, the most notable ones. In order.
  std::vector<KernelItem> items;
  /// Of a few items, the most notable ones.
  std::vector<SeparationCurve> curves;
  /// The separation at which two runs count as parted.
  double parting_separation = 0;
  /// Whether an item's step reads other items, so that they share one Lyapunov exponent.
  std::optional<bool> coupled;
  /// How many shared states single steps were judged from.
  std::int64_t samples = 0;
  /// How many steps of the target's own run were repeated on the reference.
  std::int64_t audited_steps = 0;
  /// The median over the items.
  std::optional<double> smallest_defect;
  /// The same between double builds of the two sources, if those were compared.
  std::optional<double> smallest_double_defect;
  /// Nothing if the runs agree bit for bit.
  std::optional<FirstDifference> first_difference;
  /// The checks that could not be made.
  Facts skipped;
};

}  // namespace whydiff
