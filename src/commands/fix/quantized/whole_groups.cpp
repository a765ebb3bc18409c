#include "commands/fix/quantized/whole_groups.h"

#include <algorithm>

#include "commands/fix/quantized/editor.h"
#include "exact/traits.h"

namespace whydiff::requantize {
namespace {

class Widener {
 public:
  Widener(const Models& models, const Revision& revision)
      : given_(revision), model_(with_graph(models.twin, revision.graph)), models_(models.original, model_) {}

  Revision run() {
    result_ = given_;
    result_.graph.nodes.clear();
    result_.origins.clear();
    for (std::size_t position = 0; position < given_.graph.nodes.size(); ++position) add(position);
    return std::move(result_);
  }

 private:
  std::optional<Grid> grid_of_input(const Node& node, std::size_t input) const {
    const Node* maker = models_.maker_of(node.inputs[input]);
    // The weights of a product or a norm have a width of their own.
    const bool is_weight =
        models_.edges.is_constant(node.inputs[input]) && (traits::multiplies(node) || traits::normalizes(node));
    return maker != nullptr && traits::dequantizes(*maker) && !is_weight ? grid_of(models_, *maker) : std::nullopt;
  }

  std::optional<Grid> grid_of_output(const std::string& name) const {
    const std::optional<std::size_t> reader = models_.sole_reader_of(name);
    if (!reader || !traits::is_quantizer(models_.node(*reader))) return std::nullopt;
    return grid_of(models_, models_.node(*reader));
  }

  void add_pair(const std::string& stem, const std::string& from, const std::string& to, const Grid& grid) {
    Fragment fragment;
    const GridInputs inputs =
        fragment.add_grid(models_, stem, Tensor::from_doubles(grid.scale_type, {}, {&grid.scale, 1}),
                          Tensor::from_doubles(with_bits(grid.type, 16), {}, {&grid.zero, 1}));
    result_.graph.initializers.merge(fragment.constants);
    const std::string levels = models_.fresh(stem + "_levels");
    result_.add(quantizer_node(models_.fresh(stem + "_quantizer"), from, levels, inputs, model_.opsets));
    result_.add(dequantizer_node(models_.fresh(stem + "_dequantizer"), levels, to, inputs, model_.opsets));
  }

  void add(std::size_t position) {
    Node node = given_.graph.nodes[position];
    std::vector<std::optional<Grid>> grids;
    grids.reserve(node.inputs.size() + node.outputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) grids.push_back(grid_of_input(node, i));
    const bool reads_integers = std::ranges::any_of(grids, [](const auto& grid) { return grid.has_value(); });
    for (const std::string& name : node.outputs) grids.push_back(grid_of_output(name));
    const auto is_wide = [](const std::optional<Grid>& grid) { return grid && has_16_bits(grid->type); };
    if (!reads_integers || traits::is_quantized(node) || std::ranges::none_of(grids, is_wide))
      return result_.add(std::move(node), given_.origins[position]);

    const Names outputs = node.outputs;
    for (std::size_t i = 0; i < grids.size(); ++i) {
      const std::optional<Grid>& grid = grids[i];
      if (!grid || is_wide(grid)) continue;
      std::string& name = i < node.inputs.size() ? node.inputs[i] : node.outputs[i - node.inputs.size()];
      const std::string wide = models_.fresh(name + "_in_16_bits");
      if (i < node.inputs.size() && widened_.insert(name).second) add_pair(wide, name, wide, *grid);
      name = wide;
    }
    const Names wide_outputs = node.outputs;
    result_.add(std::move(node), given_.origins[position]);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (wide_outputs[i] != outputs[i])
        add_pair(wide_outputs[i], wide_outputs[i], outputs[i], grid_of_output(outputs[i]).value());
    }
  }

  const Revision& given_;
  const Model model_;
  const Models models_;
  Revision result_;
  NameSet widened_;
};

}  // namespace

Revision with_uniform_groups(const Models& models, const Revision& revision) { return Widener(models, revision).run(); }

}  // namespace whydiff::requantize
