#include "align/operands.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "align/declared.h"
#include "align/joined_names.h"
#include "align/words.h"
#include "core/error.h"
#include "ir/edges.h"

namespace whydiff {
namespace {

using formats::Operand;

/// Null if it cannot be read. An operand is only a spare, so that is no error.
formats::Reader opened(const Operand& operand) {
  try {
    return operand.entry.open();
  } catch (const Error&) {
    return nullptr;
  }
}

/// Preprocessing on the device gives the first operator another shape or kind of type than the model's input has.
bool may_be(const ValueInfo& input, const Operand& operand) {
  const formats::Reader reader = opened(operand);
  return reader && takes_shape(input, reader->shape()) &&
         is_float(reader->dtype()) == is_float(input.dtype.value_or(DType::f32));
}

class NodeFinder {
 public:
  explicit NodeFinder(const Graph& graph) : graph_(graph) {
    for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
      const auto [known, is_new] = nodes_.try_emplace(align::loose_key(graph.nodes[i].name), i);
      if (!is_new) known->second.reset();
      joined_.add(graph.nodes[i].name, i);
    }
  }

  /// Empty if its name does not say. Of a fused operator's operands, only the first is known to be its first part's.
  std::string tensor_of(const Operand& operand) const {
    std::optional<std::size_t> node;
    if (const auto named = nodes_.find(align::loose_key(operand.op)); named != nodes_.end()) {
      node = named->second;
    } else if (const auto parts = joined_.parts_of(operand.op); !parts.empty() && operand.number == 0) {
      node = std::ranges::min(parts);
    }
    if (!node || operand.number >= std::ssize(graph_.nodes[*node].inputs)) return "";
    return graph_.nodes[*node].inputs[operand.number];
  }

 private:
  const Graph& graph_;
  std::unordered_map<std::string, std::optional<std::size_t>> nodes_;
  align::JoinedNames joined_;
};

}  // namespace

void bind_operands(const formats::Clues& clues, const Graph& graph, Binding& binding) {
  if (clues.operands.empty()) return;
  const NodeFinder nodes(graph);
  const Edges edges(graph);
  const bool lacks_results = binding.tensors.empty() && !clues.is_rewritten;
  const auto bind = [&](const std::string& tensor, const Operand& operand) {
    TensorEntry entry = operand.entry;
    entry.name = fmt::format("{}_input_{}", operand.op, operand.number);
    std::erase(binding.unbound, entry.name);
    if (binding.tensors.try_emplace(tensor, entry).second) binding.respelled.emplace_back(entry.name, tensor);
  };
  for (const ValueInfo& input : graph.inputs) {
    if (binding.tensors.contains(input.name)) continue;
    for (const Operand& operand : clues.operands) {
      const bool is_named = nodes.tensor_of(operand) == input.name;
      // A layer that a compiler made reads other tensors than the node of its name, so only the first to run is
      // trusted.
      if (!(is_named || clues.is_rewritten) || !may_be(input, operand)) continue;
      if (is_named) bind(input.name, operand);
      break;
    }
  }
  if (!lacks_results) return;
  for (const Operand& operand : clues.operands) {
    const std::string tensor = nodes.tensor_of(operand);
    if (edges.producer(tensor) && !edges.is_constant(tensor)) bind(tensor, operand);
  }
}

void add_first_operand(Described& reference, Described& target) {
  const std::vector<Operand>& ours = reference.clues.operands;
  const std::vector<Operand>& theirs = target.clues.operands;
  if (ours.empty() || theirs.empty() || ours[0].number != 0 || reference.clues.is_rewritten ||
      target.clues.is_rewritten) {
    return;
  }
  // A dump of operands alone lists them already.
  if (reference.source.entries[0].origin == ours[0].entry.origin) return;
  const std::string first = align::loose_key(ours[0].op);
  align::JoinedNames joined;
  for (std::size_t i = 0; i < reference.source.entries.size(); ++i) joined.add(reference.source.entries[i].name, i);
  const auto same = std::ranges::find_if(theirs, [&](const Operand& operand) {
    if (operand.number != 0) return false;
    const std::vector<std::size_t> parts = joined.parts_of(operand.op);
    return align::loose_key(parts.empty() ? operand.op : reference.source.entries[parts[0]].name) == first;
  });
  if (same == theirs.end()) return;
  const formats::Reader a = opened(ours[0]);
  const formats::Reader b = opened(*same);
  if (!a || !b || is_float(a->dtype()) != is_float(b->dtype()) ||
      formats::arrangements(b->shape(), a->shape()).empty()) {
    return;
  }
  for (const Described* side : {&reference, &target}) {
    if (std::ranges::any_of(side->source.entries, align::says_input, &TensorEntry::name)) return;
  }
  for (const auto& [side, operand] : {std::pair(&reference, ours.data()), std::pair(&target, &*same)}) {
    side->source.entries.insert(side->source.entries.begin(),
                                {"input", operand->entry.origin, operand->entry.open, std::nullopt, Role::input});
  }
}

}  // namespace whydiff
