#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/cause.h"
#include "replay/assessment.h"
#include "trace/spill.h"

namespace whydiff {

/// A value that did not fit the device's type.
struct RangeEvent {
  /// Overflow or underflow.
  Cause cause;
  /// The tensor that holds it: the checked one, a weight, or one that was not recorded.
  std::string tensor;
  DType storage;
};

/// The verdict on one recorded tensor, and so on the nodes between it and the recorded ones before.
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
  /// Why it is unchecked, or what had to be allowed for it to be healthy.
  std::string reason;
  double score = 0;
  std::vector<RangeEvent> events;
  /// Whether the device holds this float tensor as 8-bit integers.
  bool quantized = false;
  /// Whether it is healthy only as a sum that is accumulated in f16.
  bool accumulates_narrow = false;
  /// The terms that its last node sums.
  double terms = 0;
};

/// Runs operators on exact with a side's own inputs, and judges the side's outputs by that.
class Replayer {
 public:
  struct Rules {
    DType precision = DType::f32;
    /// Unless the user gave the precision, a tensor whose values show a narrower one is judged by that.
    bool precision_given = false;
    /// A dump may drop axes of extent 1, and hold a fused group's result under its first node's name.
    bool is_dump = true;
    /// As the emulator does in a model of mixed types.
    bool keeps_wide_types = false;
  };

  Replayer(Truth& truth, Recording recording, Rules rules);
  /// The same rules for other tensors.
  Replayer with(Recording recording) const { return {*truth_, std::move(recording), rules_}; }

  /// Checks every recorded tensor that a node computes, in execution order. One that really holds the end of a
  /// fused group moves to that name.
  std::vector<Check> check_all();
  Check check(const std::string& tensor);

  /// The nodes since the nearest recorded tensors, on those, in plain arithmetic. It refers to this object.
  Scenario scenario(const std::string& tensor) const;
  /// Adds to a tensor the error that the device introduced there. It refers to this object.
  std::function<Tensor(const Tensor&)> injector(const std::string& tensor, Spill& spill);
  /// The recorded tensors that these nodes start from.
  Names leaves_of(const NodeList& nodes) const;

  Truth& truth() const { return *truth_; }
  const Recording& recording() const { return recording_; }
  Tensor recorded(const std::string& tensor) const { return load(recording_, tensor); }
  DType precision() const { return rules_.precision; }
  Arithmetic arithmetic() const { return {rules_.precision, rules_.keeps_wide_types}; }

 private:
  bool has_misshapen_input(const NodeList& nodes) const;
  bool has_poisoned_input(const NodeList& nodes, bool masks_count) const;
  /// Why a difference from the expectation proves no fault, or "".
  std::string why_open(const Expectation& expectation) const;
  void judge(Check& check);
  bool move_to_fused_end(const std::string& tensor);

  Truth* truth_;
  Recording recording_;
  Rules rules_;
  Recording replayed_;
};

}  // namespace whydiff
