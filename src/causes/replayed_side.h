#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fact.h"
#include "findings/options.h"
#include "findings/report.h"
#include "replay/replay.h"
#include "runtime/spec.h"
#include "trace/spill.h"

namespace whydiff {

/// What was found of a side's first windows before their tensors were let go.
struct Cleared {
  /// The arithmetic that the checks assume.
  DeviceModel device;
  std::map<std::string, Check> checks;
  /// Of the tensors that were let go, against exact's. To open one of those makes both sides run again.
  std::map<std::string, Metrics> metrics;
  ApparentTypes apparent;
};

/// What one side computed.
struct Side {
  WrongSide which = WrongSide::target;
  Identity identity;
  /// Set if it can be run again.
  std::optional<Spec> spec;
  /// Its inputs, and its activations as far as they are known.
  Recording tensors;
  /// The outputs of the untouched model, which exposing the activations may have changed.
  TensorMap outputs;
  /// The runs of nodes in which the activations were exposed.
  std::vector<NodeList> windows;
  /// As Placement's, for the run that gave `tensors`. Empty unless that was a mixed one.
  std::map<std::string, std::string> ran_on;
  /// The optimiser passes that its runtime can turn off.
  Names passes;
  /// Outputs on which it disagrees with itself.
  Names unsteady;
  /// Inputs that its dump lacks, and that were taken from the other side.
  Names assumed_inputs;
  /// False for a converted model that is judged as a device. Its nodes go wrong one by one.
  bool runs_kernels = true;
  /// Whether each tensor has just the type and the shape that the graph gives it, as in PyTorch.
  bool is_as_declared = false;
  bool may_have_habits = true;

  /// Whether its values were printed or quantized too roughly to judge its operators by.
  bool is_coarse = false;
  Cleared cleared;

  bool is_exact() const { return spec && spec->runtime == RuntimeKind::exact; }
  bool is_vendor_runtime() const { return spec && !spec->is_built_in(); }
};

/// The side's precision is detected unless its identity has one.
Replayer::Rules rules_for(const Truth& truth, const Side& side, const Options& options);

/// One side's replay, and what the searches for causes share.
struct ReplayedSide {
  /// Replays every operator.
  ReplayedSide(Truth& model_truth, Side& examined, const Options& given, Spill& store);

  /// The goals among `outputs` that miss the requirement against the truth.
  Names failing_in(const TensorMap& outputs) const;
  /// Whether any of `goals` depends on the tensor.
  bool reaches(const std::string& tensor, const Names& goals) const;

  Truth& truth;
  Side& side;
  const Options& options;
  Spill& spill;
  Replayer replayer;
  std::vector<Check> checks;
  /// The outputs that decide the verdict, and those of them on which this side is too far from the truth.
  Names goals;
  Names failing;
  Requirement requirement;
};

}  // namespace whydiff
