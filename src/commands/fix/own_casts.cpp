#include "commands/fix/own_casts.h"

#include "exact/traits.h"
#include "replay/precision.h"

namespace whydiff {

Names harmful_casts(const Truth& truth, const Ranges& ranges, Trials& trials) {
  Names names;
  // By node, the input that it was last given.
  std::map<const Node*, Tensor> casts;
  for (const std::size_t position : truth.edges.nodes_behind(names_of(truth.model.graph.outputs))) {
    const Node& node = truth.node(position);
    if (traits::cast_type(node) != DType::f16) continue;
    if (ranges.trouble_at(position).value_or(KeptNode{}).reason != KeptFor::overflow) continue;
    names.push_back(node.name);
    casts[&node];
  }
  exact::Hooks unlimited;
  unlimited.on_input = [&](const Node& node, std::size_t, const exact::Value& value) {
    if (casts.contains(&node)) casts[&node] = value.tensor;
    return value;
  };
  unlimited.on_output = [&](const Node& node, std::size_t, const exact::Value& value) {
    if (!casts.contains(&node)) return value;
    Tensor values = rounded_to(casts.at(&node), DType::f64);
    for (double& element : values.writable<double>()) element = round_to_digits(DType::f16, element);
    return exact::Value(values, value.type);
  };
  return !casts.empty() && trials.moves_an_output(unlimited) ? names : Names{};
}

}  // namespace whydiff
