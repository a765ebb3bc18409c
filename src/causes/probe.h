#pragma once

#include <functional>
#include <optional>

#include "runtime/session.h"
#include "trace/truth.h"

// Exposing a tensor changes what a runtime fuses and which memory it reuses. So these searches expose as few as they
// can.

namespace whydiff {

/// A run of some nodes, in which only some of their tensors are exposed.
struct Probe {
  NodeList nodes;
  Names exposed;
};

/// Exposes only the results that the rest of the model needs, and those of `also`.
Probe with_ends_exposed(const Truth& truth, NodeList nodes, const NameSet& also = {});
/// The same for all of the nodes, apart from those that only prepare weights.
Probe whole_model(const Truth& truth, const NameSet& also = {});

/// Loads the probe, cut off at the `known` tensors, or without one the untouched model. Gives what to feed it.
TensorMap load_probe(Session& session, const Truth& truth, const Recording& known, const std::optional<Probe>& probe);
/// The `known` tensors that the probe does not compute.
Recording outside_of(const Truth& truth, Recording known, const std::optional<Probe>& probe);

/// A probe that was seen to show a fault.
struct Witness {
  Probe probe;
  /// All of its nodes, or only the last if it had to start at the model's inputs.
  NodeList blamed;
};

struct ProbeRules {
  /// False if the fault takes inputs for which the inner tensors are not known.
  bool may_cut = true;
  NameSet also_exposed;
};

/// Finds the shortest start of the model that shows the fault, then the fewest of its nodes that do. Nothing if not
/// even all of the nodes do.
std::optional<Witness> narrow_down(const Truth& truth, const std::function<bool(const Probe&)>& shows,
                                   const ProbeRules& rules = {});

}  // namespace whydiff
