#include "trace/quantized_groups.h"

#include <algorithm>
#include <ranges>

#include "exact/traits.h"
#include "ir/operators.h"

namespace whydiff {
namespace {

/// The longest that runtimes fuse are a norm or a GELU that is spelt out, of about ten nodes.
constexpr std::size_t kLongestGroup = 12;

bool converts(const Node& node) { return traits::is_quantizer(node) || traits::dequantizes(node); }

/// The inputs whose values it computes with, as opposed to shapes, indices and settings.
Names operands_of(const Node& node) {
  Names operands;
  for (std::size_t i = 0; i < node.inputs.size() && !traits::reads_only_shape(node); ++i) {
    const bool is_operand = traits::only_moves(node) ? traits::passes_on(node, i) : !traits::is_setting(node, i);
    if (is_operand && !node.inputs[i].empty()) operands.push_back(node.inputs[i]);
  }
  return operands;
}

class GroupFinder {
 public:
  explicit GroupFinder(const Model& model) : model_(model), nodes_(model.graph.nodes), edges_(model.graph) {}

  NameSet find() {
    if (std::ranges::none_of(nodes_, converts)) return {};
    follow_dequantizers();
    follow_quantizers();
    for (const Node& node : nodes_) {
      if (!converts(node)) continue;
      add_weights_of(node);
      if (traits::dequantizes(node)) inside_.insert(node.outputs.begin(), node.outputs.end());
      if (traits::is_quantizer(node) && !node.inputs.empty()) add_group_ending_in(node.inputs.front());
    }
    std::erase_if(inside_,
                  [&](const std::string& name) { return edges_.is_output(name) || edges_.consumers(name).empty(); });
    return inside_;
  }

 private:
  const Node& maker_of(const std::string& tensor) const { return nodes_[edges_.producer(tensor).value()]; }

  void follow_dequantizers() {
    const auto is_dequantized = [&](const std::string& name) { return dequantized_.contains(name); };
    for (const Node& node : nodes_) {
      const bool hands_on = !traits::quantizes(node) && std::ranges::any_of(operands_of(node), is_dequantized);
      if (!hands_on && !traits::dequantizes(node)) continue;
      for (const std::string& name : node.outputs) {
        if (name.empty()) continue;
        dequantized_.insert(name);
        if (edges_.is_constant(name)) inside_.insert(name);
      }
    }
  }

  void follow_quantizers() {
    const auto is_bound = [&](const std::string& name) { return bound_for_quantizers_.contains(name); };
    const auto is_spent = [&](const std::string& name) {
      return is_bound(name) || (edges_.consumers(name).empty() && !edges_.is_output(name));
    };
    const auto takes_it_in = [&](std::size_t position) {
      const Node& reader = nodes_[position];
      return traits::is_quantizer(reader) || traits::reads_only_shape(reader) ||
             std::ranges::all_of(reader.outputs, is_spent);
    };
    for (const Node& node : std::views::reverse(nodes_)) {
      if (!subgraphs_of(node).empty() || draws_random_numbers(node)) continue;
      for (const std::string& name : node.outputs) {
        const NodeList& readers = edges_.consumers(name);
        if (!readers.empty() && !edges_.is_output(name) && std::ranges::all_of(readers, takes_it_in))
          bound_for_quantizers_.insert(name);
      }
    }
  }

  /// A runtime wants a group's weights, scales and zero points folded into constants.
  void add_weights_of(const Node& converter) {
    Names weights = converter.inputs;
    std::erase_if(weights, [&](const std::string& name) { return !edges_.is_constant(name); });
    const auto is_known = [&](const std::string& name) { return inside_.contains(name); };
    for (const std::string& name : outputs_of(model_.graph, edges_.nodes_behind(weights, is_known)))
      inside_.insert(name);
  }

  /// Adds nothing if the tensor ends a float region.
  void add_group_ending_in(const std::string& end) {
    NameSet tensors;
    std::set<std::size_t> members;
    for (Names open{end}; !open.empty();) {
      const std::string name = std::move(open.back());
      open.pop_back();
      if (!dequantized_.contains(name) || edges_.is_constant(name) || traits::dequantizes(maker_of(name))) continue;
      if (!bound_for_quantizers_.contains(name)) return;
      if (!tensors.insert(name).second) continue;
      members.insert(edges_.producer(name).value());
      if (members.size() > kLongestGroup) return;
      for (std::string& operand : operands_of(maker_of(name))) open.push_back(std::move(operand));
    }
    if (is_one_kernel(members)) inside_.merge(tensors);
  }

  /// One operator with what works on single values around it, or the reductions of a formula that is spelt out.
  bool is_one_kernel(const std::set<std::size_t>& members) const {
    int kernels = 0;
    bool reduces = false;
    NameSet computed;
    const auto is_computed = [&](const std::string& name) { return computed.contains(name); };
    for (const std::size_t position : members) {
      const Node& node = nodes_[position];
      const bool reads_computed = std::ranges::any_of(node.inputs, is_computed);
      // An integer product takes its factors as they were quantized.
      if (reads_computed && traits::multiplies(node)) return false;
      const bool is_exact = traits::is_exact(model_, node);
      if (reads_computed || !is_exact) computed.insert(node.outputs.begin(), node.outputs.end());
      if (is_exact || traits::is_elementwise(node) || traits::scales_channels(node)) continue;
      if (traits::kind_of(node) == traits::Kind::reduction) {
        reduces = true;
      } else {
        ++kernels;
      }
    }
    return kernels + (reduces ? 1 : 0) <= 1;
  }

  const Model& model_;
  const std::vector<Node>& nodes_;
  const Edges edges_;
  /// Computed from a dequantizer's result, with no quantizer since.
  NameSet dequantized_;
  /// Whatever is computed from them is quantized before it is used.
  NameSet bound_for_quantizers_;
  NameSet inside_;
};

}  // namespace

NameSet inside_quantized_groups(const Model& model) { return GroupFinder(model).find(); }

std::size_t main_node_of(const Model& model, const Edges& edges, const NodeList& step) {
  if (!converts(model.graph.nodes[step.back()])) return step.back();
  const auto weight_of = [&](std::size_t position) {
    const Node& node = model.graph.nodes[position];
    const auto is_constant = [&](const std::string& name) { return edges.is_constant(name); };
    if (converts(node) || std::ranges::all_of(node.outputs, is_constant)) return 0;
    if (traits::multiplies(node)) return 4;
    if (traits::is_approximated(node) || traits::normalizes(node)) return 3;
    return traits::is_exact(model, node) ? 1 : 2;
  };
  const std::size_t heaviest = std::ranges::max(step, {}, weight_of);
  return weight_of(heaviest) > 0 ? heaviest : step.back();
}

}  // namespace whydiff
