#include "replay/habits.h"

#include <algorithm>
#include <map>

#include "exact/traits.h"
#include "ir/operators.h"

namespace whydiff {

using Scope = Habit::Scope;

const std::string& kind_of(const Truth& truth, const NodeList& nodes) {
  const auto product = std::ranges::find_if(nodes, [&](std::size_t at) { return traits::multiplies(truth.node(at)); });
  return truth.node(product == nodes.end() ? nodes.back() : *product).op_type;
}

bool covers(const Habit& habit, const Truth& truth, const NodeList& nodes) {
  if (habit.scope == Scope::one_operator) return kind_of(truth, nodes) == habit.op_type;
  const auto may_multiply = [&](std::size_t at) {
    return traits::multiplies(truth.node(at)) || !subgraphs_of(truth.node(at)).empty() ||
           truth.model.functions.contains({truth.node(at).domain, truth.node(at).op_type});
  };
  return habit.scope == Scope::all_steps || std::ranges::any_of(nodes, may_multiply);
}

DeviceModel Habits::describe(DeviceModel stated, const Truth& truth, const NodeList& nodes) const {
  for (const Scope scope : {Scope::all_steps, Scope::products, Scope::one_operator}) {
    for (const Habit& habit : adopted) {
      if (habit.scope != scope || (scope != Scope::all_steps && (nodes.empty() || !covers(habit, truth, nodes))))
        continue;
      stated = overlaid(stated, habit.fields);
      stated.storage = habit.storage.value_or(stated.storage);
    }
  }
  return stated;
}

WeightGrid Habits::weight_grid(const Truth& truth, const NodeList& nodes) const {
  WeightGrid grid;
  for (const Habit& habit : adopted) {
    if (habit.fields.weights && habit.scope != Scope::one_operator) grid = habit.grid;
  }
  // A converter may fold the nodes before a product into its weights, and then rounds other numbers.
  bool has_computed = false;
  for (const std::size_t position : nodes) {
    const Node& node = truth.node(position);
    if (traits::multiplies(node) && has_computed) grid.is_exact = false;
    has_computed = has_computed || !(traits::is_exact(truth.model, node) || truth.edges.is_constant(node.outputs[0]));
  }
  return grid;
}

DeviceModel prevailing_arithmetic(const std::vector<Check>& checks, const DeviceModel& stated) {
  // By field and word: the products that show it, and all the steps that do.
  std::map<std::string, std::map<std::string, std::pair<int, int>>> votes;
  for (const Check& check : checks) {
    if (check.outcome != Check::Outcome::healthy) continue;
    for (const auto& [field, word] : fields_of(check.is_integer_kernel ? DeviceModel{Number::i8} : check.shown)) {
      if (field == "storage" && check.work.arithmetic.empty()) continue;
      votes[field][word].first += check.work.multiplies ? 1 : 0;
      ++votes[field][word].second;
    }
  }
  DeviceModel shown{stated.storage};
  for (const auto& [field, words] : votes) {
    set_field(shown, field, std::ranges::max_element(words, {}, [](const auto& vote) { return vote.second; })->first);
  }
  return overlaid(shown, stated);
}

}  // namespace whydiff
