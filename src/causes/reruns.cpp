#include "causes/reruns.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

Tensor with_digits_of(DType type, const Tensor& tensor) {
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) value = round_to_digits(type, value);
  return result;
}

Harm harm_between(const Tensor& truth, const Tensor& got, const Requirement& requirement) {
  std::optional<Metrics> metrics = measure_alike(truth, got);
  if (!metrics) return {true, true, HUGE_VAL, HUGE_VAL};
  Harm harm{!requirement.met_by(*metrics), metrics->relative_l2 > requirement.max_relative_l2};
  harm.worst = error_level(*metrics);
  metrics->parts.clear();
  harm.whole = error_level(*metrics);
  // Mere rounding may change every one of some large integers, so the share that differ is not all that counts.
  if (!is_float(truth.dtype())) harm.whole = std::min(harm.whole, metrics->relative_l2);
  return harm;
}

}  // namespace

Outcome harm_to(const Truth& truth, const TensorMap& outputs, const Requirement& requirement) {
  Outcome outcome;
  for (const auto& [name, output] : outputs) {
    if (truth.tensors.contains(name)) outcome[name] = harm_between(load(truth.tensors, name), output, requirement);
  }
  return outcome;
}

Trial on_exact(Truth& truth, Alterations alterations, Names goals, const Requirement& requirement) {
  return [&truth, alterations = std::move(alterations), goals = std::move(goals), requirement] {
    report_progress("trying causes on exact");
    const std::optional<TensorMap> outputs = truth.simulate(alterations, goals);
    return outputs ? std::optional(harm_to(truth, *outputs, requirement)) : std::nullopt;
  };
}

Alterations mere_rounding(const ReplayedSide& replayed, const Names& tensors, DType type) {
  const Truth& truth = replayed.truth;
  Alterations alterations;
  const auto round = [&](const std::string& tensor) {
    const auto facts = truth.facts.find(tensor);
    if (facts == truth.facts.end() || !is_float(facts->second.type)) return;
    const DType storage = replayed.replayer.arithmetic().storage_of(facts->second.type);
    alterations[tensor] = std::bind_front(with_digits_of, coarser(type, storage));
  };
  NodeList readers;
  for (const std::string& tensor : tensors) {
    round(tensor);
    std::ranges::copy(truth.edges.consumers(tensor), std::back_inserter(readers));
  }
  const NameSet later = truth.edges.tensors_after(readers);
  for (const Node& node : truth.model.graph.nodes) {
    if (traits::quantizes(node) && later.contains(node.inputs.at(0))) round(node.inputs[0]);
  }
  return alterations;
}

Trial on_runtime(Spec spec, double timeout, Observation observe) {
  return [spec = std::move(spec), timeout, observe = std::move(observe)]() -> std::optional<Outcome> {
    report_progress("searching the optimiser's passes");
    try {
      return observe(*open_session(spec, timeout));
    } catch (const Error&) {
      return std::nullopt;
    } catch (const WorkerFailure&) {
      return std::nullopt;
    }
  };
}

}  // namespace whydiff
