#include "commands/compare/dump_agreement.h"

#include <algorithm>
#include "metrics/output.h"

namespace whydiff {

std::optional<bool> agree(const Recording& a, const Recording& b, const std::string& name, const Options& options) {
  if (!a.contains(name) || !b.contains(name)) return std::nullopt;
  const std::optional<Metrics> metrics = measure_output(load(a, name), load(b, name));
  return metrics ? std::optional(options.requirement.met_by(*metrics)) : std::nullopt;
}

std::size_t agreeing(const Truth& truth, const Recording& a, const Recording& b, std::size_t most,
                     const Options& options) {
  std::size_t count = 0;
  for (const std::string& name : activations_of(truth.model.graph)) {
    if (most == 0) break;
    if (!truth.edges.producer(name) || truth.edges.is_constant(name)) continue;
    const std::optional<bool> agrees = agree(a, b, name, options);
    most -= agrees.has_value();
    count += agrees.value_or(false);
  }
  return count;
}

Unexplained count_unexplained(const Truth& truth, const Recording& dump, const Options& options) {
  const auto is_known = [&](const std::string& name) {
    return truth.tensors.contains(name) || truth.edges.is_constant(name);
  };
  const auto refuses = [&](const auto& failure) {
    return std::ranges::all_of(truth.node(failure.first).reads(), is_known);
  };
  const auto differs = [&](const auto& entry) {
    return truth.tensors.contains(entry.first) && !agree(truth.tensors, dump, entry.first, options).value_or(false);
  };
  return {std::ranges::count_if(truth.failures, refuses), std::ranges::count_if(dump, differs)};
}

}  // namespace whydiff
