#include "exact/mistakes.h"

#include <algorithm>

#include "exact/registry.h"
#include "exact/traits.h"
#include "ir/onnx/nodes.h"

namespace whydiff::traits {
namespace {

using Choices = std::vector<std::pair<std::string, Attribute>>;

/// Operators that share a kernel, or that a converter may confuse. The simplest of each group comes first.
constexpr std::string_view kLookalikes[] = {
    "MaxPool AveragePool",
    "GlobalMaxPool GlobalAveragePool",
    "Identity Relu LeakyRelu Gelu Elu Abs Softplus",
    "Sigmoid HardSigmoid Tanh Erf",
    "Floor Ceil Round",
    "Add Sub Mul Div",
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2",
    "Softmax LogSoftmax",
    "RMSNormalization LayerNormalization",
};
constexpr std::string_view kMicrosoftLookalikes[] = {
    "Gelu FastGelu QuickGelu",
    "BiasGelu FastGelu",
    "SkipSimplifiedLayerNormalization SkipLayerNormalization",
};
constexpr std::string_view kMicrosoft = "com.microsoft";

/// Permutations of more axes are too many to try.
constexpr std::size_t kMostPermutedAxes = 5;
constexpr double kTypicalReal = 0.1;
constexpr double kTypicalGuard = 1e-5;

void add_listed(const Node& node, const std::string& name, std::string_view values, std::int64_t rank,
                Choices& choices) {
  if (values == "real") {
    choices.emplace_back(name, node.get<double>(name, is_guard(name) ? kTypicalGuard : kTypicalReal));
  } else if (values == "count") {
    // No limit at all, and off by one.
    const auto given = node.get<std::int64_t>(name, 1);
    for (const std::int64_t value : {std::int64_t{-1}, exact::wrapping_add(given, 1), exact::wrapping_add(given, -1)})
      choices.emplace_back(name, value);
  } else if (values == "flag" || values == "axis") {
    for (std::int64_t value = 0; value < (values == "flag" ? 2 : rank + 1); ++value) choices.emplace_back(name, value);
  } else {
    for (const std::string& value : split(values, '|')) choices.emplace_back(name, value);
  }
}

/// The same total padding, shared out differently between the start and the end of each axis.
void add_shifted_pads(const Shape& pads, Choices& choices) {
  const std::size_t axes = pads.size() / 2;
  for (const std::int64_t shift : {-1, 1, -2, 2}) {
    for (std::size_t chosen = 0; chosen <= axes; ++chosen) {
      Shape shifted = pads;
      for (std::size_t axis = 0; axis < axes; ++axis) {
        if (chosen != axes && chosen != axis) continue;
        shifted[axis] += shift;
        shifted[axis + axes] -= shift;
      }
      if (std::ranges::all_of(shifted, [](std::int64_t pad) { return pad >= 0; }))
        choices.emplace_back("pads", shifted);
    }
  }
}

}  // namespace

bool is_guard(std::string_view attribute) { return attribute == "epsilon" || attribute == "eps"; }

Choices attribute_choices(const Node& node, std::size_t rank) {
  Choices choices;
  if (const auto* pads = node.find<Shape>("pads")) add_shifted_pads(*pads, choices);
  if (const exact::Operator* row = exact::row_of(node)) {
    for (const std::string& attribute : split(row->attributes, ' ')) {
      const Names parts = split(attribute, ':');
      if (parts.size() == 2) add_listed(node, parts[0], parts[1], rank, choices);
    }
  }
  if (node.find<Shape>("axes") != nullptr) {
    for (std::int64_t axis = 0; axis <= rank; ++axis) choices.emplace_back("axes", Shape{axis});
  }
  if (const auto* dilations = node.find<Shape>("dilations"))
    choices.emplace_back("dilations", Shape(dilations->size(), 1));
  if (Shape order = node.get<Shape>("perm", {}); !order.empty() && order.size() <= kMostPermutedAxes) {
    std::ranges::sort(order);
    do {
      choices.emplace_back("perm", order);
    } while (std::ranges::next_permutation(order).found);
  }
  return choices;
}

std::vector<Node> lookalikes(const Node& node) {
  std::vector<Node> nodes;
  using Groups = std::span<const std::string_view>;
  const Groups groups = node.domain.empty() ? kLookalikes : node.domain == kMicrosoft ? kMicrosoftLookalikes : Groups();
  for (const std::string_view group : groups) {
    Names others = split(group, ' ');
    if (std::erase(others, node.op_type) == 0) continue;
    for (const std::string& other : others) nodes.emplace_back(node).op_type = other;
  }
  return nodes;
}

Node without_input(const Node& node, std::size_t input) {
  // The second input of a fused activation is a bias, without which it still applies.
  if (is_elementwise(node) && node.domain != kMicrosoft && node.inputs.size() == 2 && node.outputs.size() == 1)
    return identity_node(node.name, node.inputs[1 - input], node.outputs[0]);
  Node changed = node;
  changed.inputs[input] = "";
  return changed;
}

}  // namespace whydiff::traits
