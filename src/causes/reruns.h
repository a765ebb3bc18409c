#pragma once

#include "causes/experiment.h"
#include "causes/replayed_side.h"
#include "runtime/session.h"

// The trials that experiments are made of: on exact, and on the side's own runtime.

namespace whydiff {

/// How far these tensors are from the truth.
Outcome harm_to(const Truth& truth, const TensorMap& outputs, const Requirement& requirement);

/// A run on exact with these changes, which shows how far they take the goals from the truth.
Trial on_exact(Truth& truth, Alterations alterations, Names goals, const Requirement& requirement);

/// The usual control. These tensors, and later ones that are about to be quantized, get the digits in which the side
/// stores them, or those of `type` if it has fewer, but an unlimited range.
Alterations mere_rounding(const ReplayedSide& replayed, const Names& tensors, DType type = DType::f64);

/// A vendor's runtime may go wrong in only some runs. Such a fault looks cured in at most 1 of 64 experiments.
constexpr int kRuntimeRepeats = 3;

using Observation = std::function<Outcome(Session&)>;

/// A run in a new session, which cannot be made if the runtime refuses it or dies of it.
Trial on_runtime(Spec spec, double timeout, Observation observe);

}  // namespace whydiff
