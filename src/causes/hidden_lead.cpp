#include "causes/hidden_lead.h"

#include <algorithm>

#include "metrics/alike.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

/// The errors of two runs that only round differ by less than this.
constexpr double kClearlyWorse = 2;
/// Relative, at the end of a deep model. A larger legal error has a cause of its own, and could hide a fault.
constexpr double kRoundingOfF32 = 1e-4;

bool is_as_true(const Metrics& exposed, const Metrics& untouched) {
  return error_level(exposed) < kRoundingOfF32 && error_level(untouched) <= kClearlyWorse * error_level(exposed) &&
         untouched.max_abs <= kClearlyWorse * exposed.max_abs;
}

/// That spares the noisy runs of the whole model, which would show the same.
bool are_as_true(const ReplayedSide& replayed, const TensorMap& exposed) {
  return std::ranges::all_of(exposed, [&](const auto& output) {
    if (!replayed.truth.tensors.contains(output.first)) return false;
    const Tensor due = load(replayed.truth.tensors, output.first);
    const std::vector<Metrics> legal = measure_by_scale(due, output.second);
    return !legal.empty() &&
           std::ranges::equal(legal, measure_by_scale(due, replayed.side.outputs.at(output.first)), is_as_true);
  });
}

/// Where legal errors alone ruin every output, any change to the model moves them, and so shows nothing.
bool drown_in_rounding(const ReplayedSide& replayed, const TensorMap& exposed) {
  const TensorMap& untouched = replayed.side.outputs;
  return replayed.failing_in(exposed).size() == untouched.size() &&
         std::ranges::all_of(exposed, [&](const auto& output) {
           const Tensor due = load(replayed.truth.tensors, output.first);
           return level_between(due, untouched.at(output.first)) < kClearlyWorse * level_between(due, output.second);
         });
}

}  // namespace

TensorMap exposed_outputs(const Side& side) {
  TensorMap exposed;
  for (const auto& [name, tensor] : side.outputs) {
    if (side.tensors.contains(name)) exposed[name] = load(side.tensors, name);
  }
  return exposed;
}

bool has_hidden_lead(const ReplayedSide& replayed, bool has_faults) {
  const Side& side = replayed.side;
  const TensorMap exposed = exposed_outputs(side);
  const Arithmetic arithmetic = replayed.replayer.arithmetic();
  if (!has_faults && are_as_true(replayed, exposed)) return false;
  // On a grid that holds beside a fault too, since a converter calibrates each copy anew.
  if ((!has_faults || arithmetic.stores_integers()) && drown_in_rounding(replayed, exposed)) return false;
  RunComparison deviation(replayed.truth, inputs_in(side.tensors, replayed.truth.model.graph), arithmetic.device);
  return !deviation.first(exposed, side.outputs).empty();
}

}  // namespace whydiff
