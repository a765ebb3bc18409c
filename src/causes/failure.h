#pragma once

#include <functional>
#include <optional>

#include "findings/finding.h"
#include "runtime/session.h"
#include "trace/spill.h"

namespace whydiff {

/// As many calls as the untouched model gets, since a failure may come with a later one.
constexpr int kCallsBeforeFailure = 3;

/// How a runtime failed to give any result.
struct RunFailure {
  /// A refusal is a `runtime-error`.
  WorkerFailure event;
  /// Set if it is a refusal, of which a bad model, input or SPEC may as well be the reason.
  bool is_refusal = false;
};

/// Makes a call to a session of that SPEC. Any Error that is not the runtime's own refusal is passed on.
std::optional<RunFailure> failure_of(const Spec& spec, const std::function<void()>& call);

/// Whether both have the same cause and, where the runtime gave a reason, mostly the same words.
bool is_same_failure(const WorkerFailure& a, const WorkerFailure& b);

/// The failure that a finding is about, if it is about one.
std::optional<WorkerFailure> failure_in(const Finding& finding);

struct FailedRun {
  const Model& model;
  Spec spec;
  TensorMap inputs;
  /// Other inputs that the session had run before.
  std::vector<TensorMap> earlier;
  RunFailure failure;
};

/// Adds to the failure's finding where it arises and what cures it. False if it is a refusal for which the runtime is
/// not shown to be at fault: the model or the inputs may be invalid, or the SPEC may work for no model.
bool explain_failure(const FailedRun& run, double timeout, Spill& spill, Finding& finding);

}  // namespace whydiff
