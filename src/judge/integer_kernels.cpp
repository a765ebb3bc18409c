#include "judge/integer_kernels.h"

#include <algorithm>

#include "exact/traits.h"
#include "findings/facts/cause.h"
#include "findings/facts/judge.h"
#include "ir/origin.h"
#include "trace/quantized_groups.h"

namespace whydiff {

void add_group_operators(const Truth& truth, const Side& side, Finding& finding) {
  const auto* fault = find_fact<CauseFact, cause_facts::WrongOperator>(finding.facts);
  if (fault == nullptr || !fault->hidden_by_exposing.empty()) return;
  const NameSet inside = inside_quantized_groups(truth.model);
  judge_facts::QuantizedGroups fact;
  for (const cause_facts::Instance& instance : fault->instances) {
    const auto is_leaf = [&](const std::string& name) {
      return name != instance.tensor && side.tensors.contains(name);
    };
    const NodeList step = truth.edges.nodes_behind({instance.tensor}, is_leaf);
    const bool is_one_group = step.size() > 1 && std::all_of(step.begin(), step.end() - 1, [&](std::size_t position) {
                                return std::ranges::any_of(truth.node(position).outputs, [&](const std::string& name) {
                                  return inside.contains(name) || truth.edges.is_constant(name);
                                });
                              });
    if (!is_one_group) return;
    const Node& main = truth.node(main_node_of(truth.model, truth.edges, step));
    const auto converts = [&](std::size_t position) { return traits::is_quantized(truth.node(position)); };
    if (traits::is_quantized(main) || std::ranges::none_of(step, converts)) return;
    if (std::ranges::count(fact.operators, shown_name(main)) == 0) fact.operators.push_back(shown_name(main));
  }
  finding.facts.emplace_back(JudgeFact{std::move(fact)});
}

Recording with_dequantized(Truth& truth, Recording recording, Spill& spill) {
  Recording derived;
  Walk walk{truth.lookup_in(recording)};
  walk.on_failure = [](std::size_t /*position*/, const std::string& /*reason*/) {};
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    const std::string& name = truth.node(position).outputs.front();
    const std::optional<exact::Value>& output = outputs.front();
    if (output && traits::dequantizes(truth.node(position)))
      derived[name] = spill.keep(name, converted(output->tensor, output->type));
  };
  Names missing;
  for (const Node& node : truth.model.graph.nodes) {
    if (!traits::dequantizes(node) || node.inputs.empty() || node.outputs.empty()) continue;
    if (recording.contains(node.inputs.front()) && !recording.contains(node.outputs.front()))
      missing.push_back(node.outputs.front());
  }
  truth.interpreter.run(
      truth.edges.nodes_behind(missing, [&](const std::string& name) { return recording.contains(name); }), walk);
  recording.merge(derived);
  return recording;
}

}  // namespace whydiff
