#include "replay/run_comparison.h"

#include <algorithm>

#include "core/thresholds.h"
#include "metrics/alike.h"
#include "metrics/requirement.h"

namespace whydiff {
namespace {

/// What f32 gathers in a deep model. A baseline that is further from the truth may have a fault of its own.
constexpr double kMostGathered = 1e-5;

/// Deriving a tensor's noise runs all that lies behind it, and a decoder has dozens of outputs. The baseline's own
/// error shows for free how far two runs may lie apart.
bool is_within_own_error(const Truth& truth, const std::string& name, const Tensor& baseline,
                         const std::vector<Metrics>& groups) {
  if (!truth.edges.is_output(name) || !truth.tensors.contains(name)) return false;
  const std::optional<Metrics> own = measure_alike(load(truth.tensors, name), baseline);
  return own && error_level(*own) <= kMostGathered && std::ranges::all_of(groups, [&](const Metrics& group) {
           return error_level(group) <= 2 * error_level(*own) && group.max_abs <= 2 * own->max_abs;
         });
}

}  // namespace

bool RunComparison::differs(const std::string& name, const Tensor& baseline, const Tensor& other) {
  const std::vector<Metrics> groups = measure_by_scale(baseline, other);
  if (groups.empty()) return true;
  const double rounding = thresholds::kWrongScore * replayer_.arithmetic().roundoff_of(baseline.dtype());
  const auto is_close = [&](const Metrics& group) {
    const double peak = std::max(std::abs(group.reference.min), std::abs(group.reference.max));
    return error_level(group) <= rounding && group.max_abs <= 2 * rounding * peak;
  };
  if (groups[0].unequal_count == 0 || (is_float(baseline.dtype()) && std::ranges::all_of(groups, is_close)))
    return false;
  if (is_float(baseline.dtype()) && is_within_own_error(replayer_.truth(), name, baseline, groups)) return false;
  try {
    Scenario scenario = replayer_.scenario(name);
    scenario.arithmetic.requantizes = false;
    scenario.arithmetic.narrowing = widest_narrowing(replayer_.truth(), scenario.nodes, kUsualDefaultLevel);
    if (scenario.nodes.empty()) return true;
    Expectation& noise = noise_.try_emplace(name, replayer_.truth(), scenario).first->second;
    if (assess(noise, baseline, other).acceptable()) return false;
    noise.refine();
    return !assess(noise, baseline, other).acceptable();
  } catch (const std::runtime_error&) {
    // With no way to derive the noise, only a plain failure counts.
    return !Requirement().met_by(groups[0]);
  }
}

std::string RunComparison::first(const TensorMap& baseline, const TensorMap& other) {
  for (const auto& [name, tensor] : baseline) {
    if (other.contains(name) && !replayer_.truth().random_tensors.contains(name) &&
        differs(name, tensor, other.at(name)))
      return name;
  }
  return "";
}

Recording inputs_in(const Recording& recording, const Graph& graph) {
  Recording inputs;
  for (const ValueInfo& input : graph.inputs) inputs[input.name] = recording.at(input.name);
  return inputs;
}

}  // namespace whydiff
