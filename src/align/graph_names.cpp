#include "align/graph_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "align/words.h"

namespace whydiff::align {

GraphNames::GraphNames(const Graph& graph) {
  // Holds every tensor that is used.
  std::unordered_map<std::string, bool> is_graph_output;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.reads()) is_graph_output[name] = false;
  }
  for (const ValueInfo& output : graph.outputs) is_graph_output[output.name] = true;

  for (const ValueInfo& input : graph.inputs) add({input.name, Scheme::any, input.name});
  for (const auto& [name, tensor] : graph.initializers) add({"", Scheme::any, name});
  for (const Node& node : graph.nodes) add_node(node, is_graph_output);

  const auto add_nicknames = [&](const std::vector<ValueInfo>& values, std::string_view noun) {
    if (values.size() != 1) return;
    for (const char* form : {"{}", "{}s", "{}_0", "model_{}"}) {
      add({values[0].name, Scheme::node, fmt::format(fmt::runtime(form), noun), true});
    }
  };
  add_nicknames(graph.inputs, "input");
  add_nicknames(graph.outputs, "output");
}

void GraphNames::add(Meaning meaning) { meanings_[loose_key(meaning.spelling)].push_back(std::move(meaning)); }

void GraphNames::add_node(const Node& node, const std::unordered_map<std::string, bool>& is_graph_output) {
  const bool any_used =
      std::ranges::any_of(node.outputs, [&](const std::string& name) { return is_graph_output.contains(name); });
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& tensor = node.outputs[i];
    if (tensor.empty()) continue;
    const auto use = is_graph_output.find(tensor);
    const bool used = use != is_graph_output.end();
    add({tensor, used && use->second ? Scheme::any : Scheme::tensor, tensor});
    // Devices do not keep an output that nothing reads, such as Dropout's mask.
    if (used || !any_used) add({tensor, Scheme::node, node.name});
    const Scheme numbered = node.outputs.size() == 1 ? Scheme::node_and_zero : Scheme::node;
    for (const char* infix : {"", "out_", "output_"}) {
      std::string spelling = fmt::format("{}_{}{}", node.name, infix, i);
      if (spelling != tensor) add({tensor, numbered, std::move(spelling)});
    }
  }
}

const std::vector<Meaning>& GraphNames::meanings_of(std::string_view name) const {
  static const std::vector<Meaning> none;
  const auto found = meanings_.find(loose_key(name));
  return found == meanings_.end() ? none : found->second;
}

}  // namespace whydiff::align
