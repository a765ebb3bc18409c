#include "device/simulation.h"

#include <algorithm>

#include "device/mixed_types.h"
#include "ir/operators.h"

namespace whydiff {
namespace {

bool casts_to_integer(const Node& node) {
  const std::optional<DType> to = dtype_from_onnx(node.get<std::int64_t>("to", 0));
  return is_op(node, {"Cast"}) && to && !is_float(*to);
}

}  // namespace

NameSet data_tensors(const Graph& graph) {
  const Names inputs = names_of(graph.inputs);
  NameSet data(inputs.begin(), inputs.end());
  for (const Node& node : graph.nodes) {
    if (is_op(node, {"Shape", "Size"})) continue;
    if (std::ranges::any_of(node.reads(), [&](const std::string& name) { return data.contains(name); })) {
      data.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return data;
}

NameSet folded_tensors(const Graph& graph) {
  const NameSet data = data_tensors(graph);
  const Names outputs = names_of(graph.outputs);
  NameSet stored(outputs.begin(), outputs.end());
  NameSet folded;
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    const bool on_device = std::ranges::any_of(node.outputs, [&](const std::string& name) {
      return data.contains(name) || (stored.contains(name) && !casts_to_integer(node));
    });
    if (!on_device) {
      folded.insert(node.outputs.begin(), node.outputs.end());
      continue;
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_setting(node, i)) stored.insert(node.inputs[i]);
    }
    stored.insert(node.captures.begin(), node.captures.end());
  }
  return folded;
}

DType emulated_type(DType declared, DType precision, bool is_mixed) {
  return is_mixed && declared != DType::f16 ? declared : precision;
}

exact::Hooks storing_in(DType precision, const Model& model) {
  const auto is_folded = [folded = std::make_shared<NameSet>(folded_tensors(model.graph))](const Node& node) {
    return !node.outputs.empty() && folded->contains(node.outputs[0]);
  };
  const auto stored = [precision, is_mixed = mixes_types(model, precision)](const exact::Value& value) {
    if (value.sequence || !is_float(value.type)) return value;
    return exact::Value(converted(value.tensor, emulated_type(value.type, precision, is_mixed)), value.type);
  };
  exact::Hooks hooks;
  hooks.on_input = [=](const Node& node, std::size_t position, const exact::Value& value) {
    // Rounding what Gather picks is the same as rounding its whole table, and far less work.
    const bool exempt = is_setting(node, position) || is_folded(node) || is_op(node, {"Gather"});
    return exempt ? value : stored(value);
  };
  hooks.on_output = [=](const Node& node, std::size_t /*position*/, const exact::Value& value) {
    if (!is_folded(node) || value.sequence || !is_float(value.type)) return stored(value);
    return exact::Value(converted(value.tensor, value.type), value.type);
  };
  return hooks;
}

}  // namespace whydiff
