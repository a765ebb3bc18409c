#include "inputs/roles.h"

#include <algorithm>

#include "exact/traits.h"

namespace whydiff {
namespace {

/// The table may be stored quantized or narrow, or in a node.
std::optional<std::int64_t> stored_extent(const Graph& graph, const Edges& edges, std::string table,
                                          std::int64_t axis) {
  const Tensor* values = nullptr;
  if (const auto maker = edges.producer(table)) {
    const Node& node = graph.nodes[*maker];
    if (traits::is_constant(node)) values = node.find<Tensor>("value");
    if (traits::dequantizes(node) || traits::is_cast(node) || traits::copies(node)) table = node.inputs.at(0);
  }
  if (graph.initializers.contains(table)) values = &graph.initializers.at(table);
  const auto rank = values == nullptr ? 0 : std::ssize(values->shape());
  return rank > 0 ? std::optional(values->shape()[(axis % rank + rank) % rank]) : std::nullopt;
}

/// The rows of the smallest table that the tensor indexes, looking through operators that only move it.
std::optional<std::int64_t> table_size(const Graph& graph, const Edges& edges, const std::string& tensor) {
  std::optional<std::int64_t> smallest;
  for (const std::size_t position : edges.consumers(tensor)) {
    const Node& node = graph.nodes[position];
    std::optional<std::int64_t> size;
    for (std::size_t input = 0; input < node.inputs.size() && !size; ++input) {
      if (node.inputs[input] != tensor) continue;
      if (const auto axis = traits::indexed_axis(node, input)) {
        size = stored_extent(graph, edges, node.inputs[0], *axis);
      } else if (traits::passes_on(node, input) && !node.outputs.empty()) {
        size = table_size(graph, edges, node.outputs[0]);
      }
    }
    if (size) smallest = std::min(*size, smallest.value_or(*size));
  }
  return smallest;
}

/// A mask of ones and zeros is first subtracted from a constant, multiplied or cast.
bool is_added(const Graph& graph, const Edges& edges, const std::string& tensor) {
  return std::ranges::any_of(edges.consumers(tensor), [&](std::size_t position) {
    const Node& node = graph.nodes[position];
    const std::size_t input = std::ranges::find(node.inputs, tensor) - node.inputs.begin();
    if (input == node.inputs.size() || node.outputs.empty()) return false;
    if (traits::passes_on(node, input)) return is_added(graph, edges, node.outputs[0]);
    return traits::may_cancel(node) && !traits::is_factor(node, input) &&
           std::ranges::any_of(node.inputs,
                               [&](const std::string& other) { return other != tensor && !edges.is_constant(other); });
  });
}

bool may_give_size(const Node& node, std::size_t input) {
  using enum traits::Kind;
  const traits::Kind kind = traits::kind_of(node);
  if (kind == fill || kind == generator || kind == control) return true;
  if (input == 0 || traits::passes_on(node, input) || traits::indexed_axis(node, input)) return false;
  return kind == move || ((kind == interpolation || kind == selection) && traits::is_setting(node, input)) ||
         traits::result_shape_input(node) == input;
}

bool decides_sizes(const Graph& graph, const std::string& tensor) {
  NameSet reached{tensor};
  for (const Node& node : graph.nodes) {
    for (std::size_t input = 0; input < node.inputs.size() && !traits::reads_only_shape(node); ++input) {
      if (node.inputs[input].empty() || !reached.contains(node.inputs[input])) continue;
      if (may_give_size(node, input)) return true;
      reached.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return false;
}

InputRole role_of_integers(const ValueInfo& input, const Shape& shape, bool indexes) {
  using enum InputRole;
  const std::string& name = input.name;
  if (mentions(name, {"token_type", "segment"})) return segment;
  if (mentions(name, {"position"}) && !shape.empty()) return position;
  if (indexes) return mentions(name, {"ids", "token"}) ? token : index;
  if (mentions(name, {"seqlens_k"})) return last_position;
  if (mentions(name, {"total_seq"})) return total_length;
  if (mentions(name, {"len"})) return mentions(name, {"past"}) ? past_length : length;
  if (mentions(name, {"ids", "token"})) return token;
  return input.dtype == DType::u8 || input.dtype == DType::i8 ? bytes : integer;
}

}  // namespace

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

InputUse use_of(const Graph& graph, const Edges& edges, const ValueInfo& input, const Shape& shape) {
  using enum InputRole;
  const bool is_real = is_float(*input.dtype);
  if (mentions(input.name, {"mask"})) return {is_real && is_added(graph, edges, input.name) ? additive_mask : mask};
  if (input.dtype == DType::boolean)
    return {element_count(shape) != 1 ? truth_values : mentions(input.name, {"use_cache"}) ? uses_cache : flag};
  InputUse use{.decides_sizes = decides_sizes(graph, input.name)};
  if (is_real) return use;
  use.rows = table_size(graph, edges, input.name);
  use.role = role_of_integers(input, shape, use.rows.has_value());
  return use;
}

}  // namespace whydiff
