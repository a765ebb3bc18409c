#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cause.h"
#include "replay/open_facts.h"
#include "replay/step_test.h"

namespace whydiff {

/// A value that did not fit the device's type.
struct RangeEvent {
  /// Overflow or underflow.
  Cause cause;
  /// The tensor that holds it: the checked one, a weight, or one that was not recorded.
  std::string tensor;
  DType storage;
  /// Whether it is a sum on the way to that tensor.
  bool in_accumulator = false;
};

/// The verdict on one step: a recorded tensor, and the nodes between it and the recorded ones before.
struct Check {
  enum class Outcome : std::uint8_t {
    healthy,
    wrong,
    /// It differs only in how it treats NaN, which is a fault only if the outputs show it.
    doubtful,
    unchecked,
  };

  std::string tensor;
  NodeList nodes;
  Outcome outcome = Outcome::unchecked;
  /// Why it is unchecked.
  Fact reason;
  double score = 0;
  std::optional<Bias> bias;
  std::vector<RangeEvent> events;
  /// Whether the device holds this float tensor as 8-bit integers.
  bool quantized = false;
  /// Whether it computes between the model's own 8-bit quantizers, and ends in one.
  bool is_integer_kernel = false;
  /// Whether it is right only as the end of a fusion that starts before its recorded inputs.
  bool is_fused = false;
  /// Whether the runtime gets it wrong only while its inputs are exposed, and so not in the user's model.
  bool is_spoiled_by_exposing = false;
  /// Set if it is right only as the work of one.
  std::optional<Technique> technique;
  /// The narrower operands that the model allows it, unless its values show that it did without them.
  std::optional<Permission> permission;
  /// About the smallest gain that would have failed it.
  std::optional<double> least_gain;

  /// The legal answers, other than exact's, by which it is right.
  std::vector<Reading> readings;

  // What it tells of the device.
  Expectation::Work work;
  std::int64_t size = 0;
  /// The typical error, in those of one rounding of the result, for a step that need round only once.
  std::optional<double> roundings;
  /// Relative, over the values whose range does not explain it.
  double error = 0;
  /// Whether it is wrong by little else than a gain or an offset.
  bool is_linear = false;
  /// The side of the tiles with which a convolution's errors repeat.
  std::optional<std::int64_t> tile;
  /// The fields that its values bear out.
  DeviceModel shown;

  /// Whether the arithmetic that it was judged by leaves something to explain, even if that is no fault.
  bool is_surprising() const;
};

/// The check of a step, from its assessment alone.
Check check_of(const Expectation& expectation, const Assessment& assessment, const Tensor& got);

/// A step that failed as it stands.
struct Failure {
  const Expectation& expectation;
  const Assessment& assessment;
  const Tensor& got;
};

/// Its check, once another account of it has passed with this score.
Check cleared(const Failure& failure, double score);

}  // namespace whydiff
