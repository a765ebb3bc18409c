#pragma once

#include <random>
#include <vector>

#include "commands/kernel/frames.h"
#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {

/// A state that a run went through.
struct SharedState {
  Sample sample;
  /// The step that starts from it.
  std::int64_t step = 1;
};

/// Makes seeded variations of a sample.
class Perturber {
 public:
  /// `start` is the reference's.
  Perturber(const KernelCase& kernel_case, const Sample& start);

  /// Whether `jittered` changes anything.
  bool can_jitter() const { return !jittered_.empty(); }
  bool can_nudge() const { return !nudged_.empty(); }
  /// The arguments that are float buffers, and that it changes.
  const std::vector<std::size_t>& buffers() const { return buffers_; }
  /// The sample itself, and then `count` - 1 copies whose floats have shrunk by up to `share`.
  std::vector<Sample> jittered(const Sample& sample, std::size_t count, double share = kJitter);
  /// Two copies whose floats have moved by up to `ulps`, in opposite directions.
  std::vector<Sample> nudged(const Sample& sample, int ulps);
  /// From 0 to 1.
  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

 private:
  std::vector<std::size_t> buffers_;
  std::vector<std::size_t> jittered_;
  std::vector<std::size_t> nudged_;
  std::mt19937_64 random_;
};

/// The sample with its floats in the types of `like`.
Sample in_types_of(Sample sample, const Sample& like);

/// A sample's states where a Row has their results, and zeros for the outputs.
Row state_row(const Sample& sample, const Layout& layout);
/// The sample with its float states taken from such a Row.
Sample with_state_row(Sample sample, const Layout& layout, const Row& row);

}  // namespace whydiff::kernel
