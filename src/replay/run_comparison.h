#pragma once

#include <map>

#include "replay/replay.h"

namespace whydiff {

/// Tells whether two runs of the same nodes differ by more than rounding can make them.
class RunComparison {
 public:
  /// `start` holds the tensors that the nodes start from.
  RunComparison(Truth& truth, Recording start, const DeviceModel& device)
      : replayer_(truth, std::move(start), {device}) {}

  /// The first tensor, of those in both, on which they do; or "".
  std::string first(const TensorMap& baseline, const TensorMap& other);

 private:
  bool differs(const std::string& name, const Tensor& baseline, const Tensor& other);

  Replayer replayer_;
  /// Made when first needed, since each takes several runs.
  std::map<std::string, Expectation> noise_;
};

/// The entries of a recording that are the model's inputs.
Recording inputs_in(const Recording& recording, const Graph& graph);

}  // namespace whydiff
