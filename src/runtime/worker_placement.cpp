#include "runtime/worker_placement.h"

#include <algorithm>
#include <set>

#include "exact/traits.h"
#include "protocol/placed_nodes.h"
#include "protocol/protocol.h"

namespace whydiff {
namespace {

Names lines_of(const std::string& text) { return text.empty() ? Names{} : split(text, '\n'); }

using PlacedNodes = std::vector<protocol::PlacedNode>;

/// Knows the given nodes by the names that ONNX Runtime has for them.
class NodeIndex {
 public:
  explicit NodeIndex(const std::vector<GivenNode>& given) {
    for (const GivenNode& node : given) by_name_[node.name] = &node;
  }

  /// Null for a node that the optimiser made from others, or added.
  const GivenNode* find(const protocol::PlacedNode& placed) const {
    // A node that is made anew for another layout keeps its name, with a serial number after it.
    for (std::string name = placed.name;; name.resize(name.rfind(kSerial))) {
      const auto found = by_name_.find(name);
      if (found != by_name_.end()) return found->second->op_type == placed.op_type ? found->second : nullptr;
      if (name.find(kSerial) == std::string::npos) return nullptr;
    }
  }

 private:
  static constexpr std::string_view kSerial = "_token_";

  std::map<std::string, const GivenNode*> by_name_;
};

/// By first output. The inner graphs of branches and loops may use a name again, so one with two providers is left out.
std::map<std::string, std::string> providers_of(const PlacedNodes& nodes, const NodeIndex& index) {
  std::map<std::string, std::string> providers;
  std::set<std::string> ambiguous;
  for (const protocol::PlacedNode& placed : nodes) {
    const GivenNode* node = index.find(placed);
    if (node == nullptr) continue;
    if (providers.emplace(node->first_output, placed.provider).first->second != placed.provider) {
      ambiguous.insert(node->first_output);
    }
  }
  for (const std::string& output : ambiguous) providers.erase(output);
  return providers;
}

/// For a model that the provider which was asked for shares with others.
void read_split(const PlacedNodes& assigned, const PlacedNodes& placed, std::int64_t placed_own,
                const std::vector<GivenNode>& given, Placement& placement) {
  const NodeIndex index(given);
  // The last word is that of the nodes as they were placed, but those have lost the ones that were fused or compiled.
  placement.ran_on = providers_of(placed, index);
  const auto is_own = [&](const protocol::PlacedNode& node) { return node.provider == placement.asked; };
  const bool is_counted = std::ranges::any_of(assigned, is_own);
  if (is_counted) placement.ran_on.merge(providers_of(assigned, index));

  std::set<const GivenNode*> fallen;
  const auto add_fallen = [&](const protocol::PlacedNode& node, bool even_if_unknown) {
    const GivenNode* known = index.find(node);
    if (is_own(node) || (known == nullptr ? !even_if_unknown : !fallen.insert(known).second)) return;
    const std::string& own_name = node.name.empty() ? node.op_type : node.name;
    placement.fallen_nodes.push_back(known != nullptr ? known->name : own_name);
  };
  for (const protocol::PlacedNode& node : is_counted ? assigned : placed) add_fallen(node, true);
  // A node for which no provider has a kernel in its type goes to the CPU only later, between casts.
  const bool has_none = placement.fallen_nodes.empty();
  for (const protocol::PlacedNode& node : placed) add_fallen(node, has_none);

  const std::int64_t others = std::ssize(placement.fallen_nodes);
  const std::int64_t rest = std::ssize(given) - others;
  // Without the record, a provider that compiles its part of the model counts all of that as one node.
  std::int64_t own = std::max(placed_own, rest);
  // The record lacks the nodes that were folded away, and has the transposes that a provider's layout added.
  if (is_counted) own = std::ranges::count_if(assigned, is_own);
  if (is_counted && rest > 0) own = std::min(own, rest);
  placement.share = static_cast<double>(own) / static_cast<double>(own + others);
}

}  // namespace

std::vector<GivenNode> given_nodes(const Graph& graph, const std::vector<std::size_t>& positions) {
  std::vector<GivenNode> given;
  for (const std::size_t position : positions) {
    const Node& node = graph.nodes[position];
    const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
    if (!traits::is_constant(node) && output != node.outputs.end()) given.push_back({node.name, node.op_type, *output});
  }
  return given;
}

std::optional<DType> asked_precision_of(const Spec& spec) {
  if (spec.runtime != RuntimeKind::openvino) return std::nullopt;
  if (spec.options.contains("precision")) return dtype_named(spec.options.at("precision"));
  const auto hint = spec.config.find("INFERENCE_PRECISION_HINT");
  if (hint == spec.config.end()) return std::nullopt;
  // OpenVINO also takes "FP16" and "BF16".
  std::string name = lower_case(hint->second);
  std::erase(name, 'p');
  return dtype_named(name);
}

void read_placement(std::map<std::string, std::string> facts, const std::vector<GivenNode>& given, Identity& identity) {
  identity.device = facts["device"];
  identity.precision = dtype_named(facts["precision"]);
  identity.placement.reset();
  if (!facts.contains("asked")) return;
  Placement& placement = identity.placement.emplace(Placement{facts["asked"], std::nullopt, lines_of(facts["others"])});
  const PlacedNodes placed = protocol::nodes_in(facts["placed"]);
  if (!facts.contains("own_nodes")) {
    if (placement.others.empty()) return;
    placement.share = 0;
    placement.ran_on = providers_of(placed, NodeIndex(given));
    if (placement.others.size() > 1) return;
    for (const GivenNode& node : given) placement.ran_on[node.first_output] = placement.others[0];
  } else if (placement.others.empty()) {
    placement.share = 1;
  } else if (!facts["own_nodes"].empty()) {
    read_split(protocol::nodes_in(facts["assigned"]), placed, protocol::count_in(facts, "own_nodes"), given, placement);
  }
}

}  // namespace whydiff
