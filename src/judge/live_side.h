#pragma once

#include <memory>

#include "causes/replayed_side.h"
#include "causes/unsteady.h"
#include "core/fact.h"
#include "runtime/session.h"
#include "trace/capture.h"
#include "trace/spill.h"

namespace whydiff {

/// One side of `run`: a runtime with its model. Its methods throw WorkerFailure if the worker dies.
class LiveSide {
 public:
  LiveSide(WrongSide which, const Spec& spec, const Model& model, const Options& options);

  /// The outputs of the untouched model for one of several samples.
  TensorMap infer(const TensorMap& inputs);
  /// Runs the untouched model on a vendor's runtime, several times over, in a new session.
  void run_untouched(const TensorMap& inputs);
  /// Takes the user's word for the precision, unless it would hide that the runtime ignored the SPEC's.
  void state_precision(DType type);
  /// Records every activation. `truth` tells their sizes, and is what exact itself recorded.
  /// A truth that is not finished is advanced in step, and plainly right windows are cleared as in clearing.h. That is
  /// given up, with false, if exact fails.
  bool expose(Truth& truth, const TensorMap& inputs, Spill& spill, Facts& notes);
  /// A finding if the untouched runs disagreed by more than rounding.
  std::optional<Finding> check_steadiness(Truth& truth);
  /// Ends the worker, and frees its memory.
  void close() { session_.reset(); }
  const Model& model() const { return model_; }

  Side side;

 private:
  TensorMap call(const TensorMap& inputs);
  NameSet tensors_left_out() const;
  std::optional<Captured> expose_windows(Truth& truth, Spill& spill);
  Recording expose_again(const Recording& inputs, std::size_t windows, Spill& spill) const;
  /// Fills in the outputs that a runner did not give when exposed. True if they are all that it gives.
  bool keep_to_outputs(Facts& notes);

  const Model& model_;
  const Options& options_;
  Spec spec_;
  std::unique_ptr<Session> session_;
  bool loaded_ = false;
  Calls calls_;
  /// For the runtime. They are copies, since exact goes on to the next window while one is exposed.
  TensorFacts known_facts_;
  NameSet known_left_out_;
};

/// The finding for a worker that died or stalled.
Finding failure_finding(const WorkerFailure& failure, const std::string& spec, WrongSide side);

/// Replaces a side's deciding tensors by those that `--output-nodes` names, as tensors or as nodes.
void choose_outputs(const Names& typed, const Graph& graph, Side& side);

}  // namespace whydiff
