#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/cause.h"
#include "core/fact.h"
#include "core/statistics.h"
#include "core/text.h"

namespace whydiff {

namespace judge_facts {

/// A worker died, stalled or raised an exception.
struct WorkerFailed {
  std::string spec;
  Cause cause = Cause::crash;
  /// The WorkerFailure's.
  std::string message;
  Names log;
};

/// Two runs of the untouched model on one input disagree.
struct Unsteady {
  WrongSide side = WrongSide::target;
  std::string output;
  /// Nothing if they differ in shape.
  std::optional<Metrics> between_runs;
};

/// The model draws random numbers that reach these outputs.
struct RandomOutputs {
  Names outputs;
  /// Set if only this twin of the model does.
  std::string twin;
};

/// Outputs on which the sides disagree, with no cause found.
struct Unexplained {
  Names outputs;
};

/// The providers of a mixed run that ran the finding's nodes, that of the operator which is blamed first.
struct RanOn {
  struct Share {
    std::string provider;
    Names nodes;
  };
  std::vector<Share> shares;
};

/// The finding's wrong steps are Q/DQ groups, in which these operators compute.
struct QuantizedGroups {
  Names operators;
};

// What keeps a run from passing.

/// Why a node is unchecked: it ran on the device, but on another provider once tensors were exposed.
struct MovedByExposing {
  std::string asked;
  std::string provider;
};

/// The finding's nodes moved so.
struct UnseenOnDevice {
  MovedByExposing move;
  /// One that changed with them. Empty if no node stayed.
  std::string output;
};

/// The device that the SPEC names is not known to have run anything.
struct DeviceUnused {
  std::string spec;
  std::string runtime;
  std::string asked;
  /// Those that ran the model. Empty if the runtime does not say.
  Names used;
  bool ran_none = false;

  bool operator==(const DeviceUnused&) const = default;
};

struct PrecisionIgnored {
  std::string spec;
  std::string device;
  DType asked = DType::f32;
  DType used = DType::f32;

  bool operator==(const PrecisionIgnored&) const = default;
};

struct OutputsMissing {
  Names outputs;
  bool target_is_dump = false;
};

/// An output that meets the requirement, and would whatever the device did.
struct VacuousOutput {
  Metrics metrics;
};

/// A difference beyond rounding that starts in operators which could not be replayed.
struct Unreplayed {
  enum class Obstacle : std::uint8_t { operators, missing_input, printed_digits, twin_format };

  Metrics metrics;
  DType precision = DType::f32;
  Obstacle obstacle = Obstacle::operators;
  /// The replay's own, if it gave one.
  Fact reason;
};

/// ONNX Runtime stood in for exact in the finding's nodes, and was also the target.
struct SelfJudged {
  Names op_types;
  /// Whether they are layers of an IR model, which OpenVINO ran on both sides.
  bool are_layers = false;
};

/// A model of mixed types left the emulation next to nothing to narrow.
struct BarelyEmulated {
  std::string spec;
  double narrow_share = 0;
};

/// Made-up inputs give NaN in the finding's tensor.
struct OutsideDomain {};

// Notes.

struct NotExposed {
  std::string spec;
  Names tensors;
};

/// Exposing these took nodes off the device.
struct Withheld {
  std::string spec;
  Names tensors;
};

/// A runner gives the model's outputs and nothing else.
struct OnlyOutputs {
  std::string spec;
};

/// A dump lacks these, which lie inside Q/DQ groups.
struct GroupsKept {
  Names tensors;
};

/// The results of these nodes in a dump are not the device's.
struct DumpedElsewhere {
  MovedByExposing move;
  Names nodes;
};

/// --precision names a narrower type than the target's values have.
struct PrecisionOnlyStated {
  DType stated = DType::f16;
  DType seen = DType::f32;
  bool is_dump = false;
};

}  // namespace judge_facts

using JudgeFact =
    std::variant<judge_facts::WorkerFailed, judge_facts::Unsteady, judge_facts::RandomOutputs, judge_facts::Unexplained,
                 judge_facts::DeviceUnused, judge_facts::PrecisionIgnored, judge_facts::OutputsMissing,
                 judge_facts::VacuousOutput, judge_facts::Unreplayed, judge_facts::SelfJudged,
                 judge_facts::BarelyEmulated, judge_facts::OutsideDomain, judge_facts::NotExposed,
                 judge_facts::OnlyOutputs, judge_facts::PrecisionOnlyStated, judge_facts::RanOn,
                 judge_facts::QuantizedGroups, judge_facts::MovedByExposing, judge_facts::UnseenOnDevice,
                 judge_facts::Withheld, judge_facts::GroupsKept, judge_facts::DumpedElsewhere>;

}  // namespace whydiff
