#include "commands/fix/quantized/editor.h"

#include <algorithm>

#include "exact/traits.h"
#include "ir/onnx/nodes.h"

namespace whydiff::requantize {

GridInputs Fragment::add_grid(const Models& models, const std::string& stem, const Tensor& scales, const Tensor& zeros,
                              const Sharing& sharing) {
  GridInputs grid{models.fresh(stem + "_new_scale"), models.fresh(stem + "_new_zero_point"), zeros.dtype(),
                  sharing.axis, sharing.block};
  constants[grid.scale] = scales;
  constants[grid.zero] = zeros;
  return grid;
}

GridInputs Fragment::add_weight(const Models& models, const std::string& name, const QuantizedWeight& weight) {
  GridInputs grid = add_grid(models, name, weight.scales, weight.zeros, weight.sharing);
  const std::string levels = models.fresh(name + "_new_levels");
  constants[levels] = weight.levels;
  const Node* old = models.maker_of(name);
  add(dequantizer_node(old != nullptr ? old->name : models.fresh(name + "_dequantizer"), levels, name, grid,
                       models.twin.opsets));
  return grid;
}

std::string Variant::name_of(std::string tensor) const {
  while (successors.contains(tensor)) tensor = successors.at(tensor);
  return tensor;
}

std::optional<Grid> grid_of(const Models& models, const Node& node) {
  const std::optional<Tensor> scale = models.constant(node.inputs.at(1));
  const bool has_zero = node.inputs.size() > 2 && !node.inputs[2].empty();
  const Node* quantizer = traits::dequantizes(node) ? models.maker_of(node.inputs[0]) : &node;
  if (!has_zero && (quantizer == nullptr || !traits::is_quantizer(*quantizer))) return std::nullopt;
  const std::optional<Tensor> zero =
      has_zero ? models.constant(node.inputs[2])
               : Tensor(dtype_from_onnx(quantizer->get<std::int64_t>("output_dtype", 0)).value_or(DType::u8), {});
  if (!scale || !zero || scale->size() != 1 || zero->size() != 1 || !is_float(scale->dtype())) return std::nullopt;
  const DType type = zero->dtype();
  if (!(scale->at(0) > 0) || is_float(type) || size_of(type) > 2) return std::nullopt;
  return Grid{type, scale->at(0), zero->at(0), scale->dtype()};
}

void Editor::replace(std::size_t position, Fragment fragment) { replaced_[position] = std::move(fragment); }

void Editor::bypass(std::size_t position, const std::string& tensor) {
  const Node& node = models_.node(position);
  const std::string& result = node.outputs[0];
  const auto captures = [&](std::size_t reader) {
    return std::ranges::count(models_.node(reader).captures, result) > 0;
  };
  Fragment& fragment = replaced_[position] = {};
  if (models_.edges.is_output(result) || std::ranges::any_of(models_.edges.consumers(result), captures)) {
    fragment.add(identity_node(node.name, tensor, result));
  } else {
    successors_[result] = tensor;
  }
}

void Editor::set_grid(const NodeList& quantizers, const std::optional<Grid>& grid) {
  if (quantizers.empty()) return;
  Fragment shared;
  GridInputs inputs;
  if (grid) {
    inputs = shared.add_grid(models_, models_.node(quantizers[0]).outputs[0],
                             Tensor::from_doubles(grid->scale_type, {}, {&grid->scale, 1}),
                             Tensor::from_doubles(grid->type, {}, {&grid->zero, 1}));
  }
  const auto convert = [&](std::size_t position, auto make) {
    const Node& node = models_.node(position);
    Fragment& fragment = replaced_[position] = shared;
    fragment.add(make(node.name, node.inputs[0], node.outputs[0], inputs, models_.twin.opsets));
  };
  for (const std::size_t quantizer : quantizers) {
    const Node& node = models_.node(quantizer);
    grid ? convert(quantizer, quantizer_node) : bypass(quantizer, node.inputs[0]);
    retype(node.outputs[0], grid ? grid->type : grid_of(models_, node).value().scale_type);
    for (const std::size_t dequantizer : models_.edges.consumers(node.outputs[0])) {
      grid ? convert(dequantizer, dequantizer_node) : bypass(dequantizer, node.outputs[0]);
      grids_[models_.node(dequantizer).outputs[0]] = grid;
    }
  }
}

std::optional<Grid> Editor::grid_of_result(const std::string& tensor) const {
  if (grids_.contains(tensor)) return grids_.at(tensor);
  const Node* maker = models_.maker_of(tensor);
  return maker != nullptr && traits::dequantizes(*maker) ? grid_of(models_, *maker) : std::nullopt;
}

Variant Editor::finish() && {
  const Graph& twin = models_.twin.graph;
  Variant variant{.successors = std::move(successors_)};
  TensorMap constants = twin.initializers;
  Revision all;
  NodeList places;
  for (std::size_t position = 0; position < twin.nodes.size(); ++position) {
    if (!replaced_.contains(position)) replaced_[position].add(twin.nodes[position], position);
    Fragment& fragment = replaced_.at(position);
    for (auto& [name, tensor] : fragment.constants) constants[name] = std::move(tensor);
    for (auto& [node, origin] : fragment.nodes) {
      // What stands in a removed node's place gives its result again.
      for (const std::string& name : node.outputs) variant.successors.erase(name);
      for (std::string& name : node.inputs) name = variant.name_of(name);
      all.add(std::move(node), origin);
      places.push_back(position);
    }
  }
  Revision& revision = variant.revision;
  revision.is_whole = true;
  revision.retyped = std::move(retyped_);
  std::tie(revision.graph.inputs, revision.graph.outputs) = std::tie(twin.inputs, twin.outputs);
  const auto keep = [&](const Names& names) {
    for (const std::string& name : names) {
      if (constants.contains(name)) revision.graph.initializers[name] = constants.at(name);
    }
  };
  keep(names_of(twin.outputs));
  for (const std::size_t position : Edges(all.graph).nodes_behind(names_of(twin.outputs))) {
    keep(all.graph.nodes[position].reads());
    revision.add(all.graph.nodes[position], all.origins[position]);
    variant.places.push_back(places[position]);
  }
  return variant;
}

}  // namespace whydiff::requantize
