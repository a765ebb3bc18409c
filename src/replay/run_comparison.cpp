#include "replay/run_comparison.h"

#include <algorithm>

#include "core/thresholds.h"
#include "metrics/alike.h"
#include "metrics/requirement.h"

namespace whydiff {

bool RunComparison::differs(const std::string& name, const Tensor& baseline, const Tensor& other) {
  const std::optional<Metrics> metrics = measure_alike(baseline, other);
  if (!metrics) return true;
  const double peak = std::max(std::abs(metrics->reference.min), std::abs(metrics->reference.max));
  const double rounding = thresholds::kWrongScore * replayer_.arithmetic().roundoff_of(baseline.dtype());
  const bool is_close =
      is_float(baseline.dtype()) && error_level(*metrics) <= rounding && metrics->max_abs <= 2 * rounding * peak;
  if (metrics->unequal_count == 0 || is_close) return false;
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
    return !Requirement().met_by(*metrics);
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
