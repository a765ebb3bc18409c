#include "causes/hidden_tensors.h"

#include <algorithm>

#include "exact/traits.h"

namespace whydiff {
namespace {

const Node& maker_of(const Truth& truth, const std::string& tensor) {
  return truth.node(truth.edges.producer(tensor).value());
}

}  // namespace

bool has_quantizers(const Truth& truth) { return std::ranges::any_of(truth.model.graph.nodes, traits::is_quantizer); }

bool is_inside_integer_kernel(const Truth& truth, const std::string& tensor) {
  const auto quantizes = [&](std::size_t position) { return traits::is_quantizer(truth.node(position)); };
  return traits::dequantizes(maker_of(truth, tensor)) || std::ranges::any_of(truth.edges.consumers(tensor), quantizes);
}

bool is_between_kernels(const Truth& truth, const std::string& tensor) {
  const auto converts = [&](std::size_t position) {
    return traits::only_converts_or_moves(truth.model, truth.node(position));
  };
  return converts(truth.edges.producer(tensor).value()) && std::ranges::all_of(truth.edges.consumers(tensor), converts);
}

NameSet inside_chained_pairs(const Truth& truth) {
  const auto is_made_by = [&](const std::string& tensor, auto is_kind) {
    return truth.edges.producer(tensor) && !truth.edges.is_constant(tensor) && is_kind(maker_of(truth, tensor));
  };
  NameSet inside;
  for (const Node& second : truth.model.graph.nodes) {
    if (!traits::is_quantizer(second) || !is_made_by(second.inputs[0], traits::dequantizes)) continue;
    const std::string& levels = maker_of(truth, second.inputs[0]).inputs[0];
    if (is_made_by(levels, traits::is_quantizer)) inside.insert({levels, second.inputs[0], second.outputs[0]});
  }
  return inside;
}

NameTest placed_like(const Truth& truth, const Names& tensors) {
  const auto place_of = [&truth](const std::string& tensor) {
    return std::pair(maker_of(truth, tensor).op_type, truth.node(truth.edges.consumers(tensor).front()).op_type);
  };
  std::set<std::pair<std::string, std::string>> places;
  for (const std::string& tensor : tensors) places.insert(place_of(tensor));
  return [place_of, places](const std::string& tensor) { return places.contains(place_of(tensor)); };
}

NodeList with_whole_groups(const Truth& truth, const NodeList& nodes, const NameTest& joins) {
  std::set<std::size_t> members(nodes.begin(), nodes.end());
  for (NodeList open = nodes; !open.empty();) {
    const Node& node = truth.node(open.back());
    open.pop_back();
    Names tensors = node.reads();
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
    for (const std::string& name : tensors) {
      NodeList tied = truth.edges.consumers(name);
      const std::optional<std::size_t> maker = truth.edges.producer(name);
      if (!maker || tied.empty() || truth.edges.is_constant(name) || !joins(name)) continue;
      tied.push_back(*maker);
      std::ranges::copy_if(tied, std::back_inserter(open),
                           [&](std::size_t position) { return members.insert(position).second; });
    }
  }
  return {members.begin(), members.end()};
}

}  // namespace whydiff
