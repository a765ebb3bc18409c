#pragma once

#include "inputs/inputs.h"
#include "judge/live_side.h"

// How `run` gets past random operators, and inside control flow.

namespace whydiff {

/// Replaces the random nodes by seeded draws, which it adds to the samples. With a twin, a node that only one of the
/// models has stays random.
void seed_draws(Model& model, std::optional<Model>& twin, std::vector<Sample>& samples, std::uint64_t seed,
                Facts& notes);

/// Runs the file itself once, if the side's model is a seeded one: a runtime may lack a random operator.
void try_own_draws(const LiveSide& live, const TensorMap& inputs, const Options& options);

/// A side that has run the untouched model on these inputs.
struct FedSide {
  const Side& side;
  const TensorMap& inputs;
};

/// Flattens the models for this run, as deeply as the sides still show there what they do untouched.
void open_control_flow(Model& model, std::optional<Model>& twin, const FedSide& reference, const FedSide& target,
                       const Options& options, Facts& notes);

}  // namespace whydiff
