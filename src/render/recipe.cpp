#include "render/recipe.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/edges.h"
#include "render/json_values.h"

namespace whydiff {
namespace {

using Rows = std::vector<const QuantizerRow*>;

/// A JSON string or list of strings is a Python one too.
std::string literal(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

bool has(const Rows& rows, Remedy remedy) {
  return std::ranges::any_of(rows, [&](const QuantizerRow* row) { return row->remedies.contains(remedy); });
}

std::string excluded(const Rows& rows) {
  NameSet nodes;
  for (const QuantizerRow* row : rows) {
    // quantize_dynamic gives a filter one scale, whatever it is asked.
    const bool lacks_setting = row->kind == QuantizerKind::dynamic_layer && row->is_filter && row->axis;
    if (row->remedies.contains(Remedy::in_float) || lacks_setting) nodes.insert(row->nodes.begin(), row->nodes.end());
  }
  return fmt::format("nodes_to_exclude={}", literal(nodes));
}

std::string overrides_of(const QuantizerRow& row) {
  Names entries;
  if (row.remedies.contains(Remedy::sixteen_bits) || row.remedies.contains(Remedy::eight_bits)) {
    const bool is_signed = row.type == DType::i8 || row.type == DType::i16;
    entries.push_back(fmt::format(R"("quant_type": QuantType.Q{}Int{})", is_signed ? "" : "U", row.bits));
  }
  if (row.kind == QuantizerKind::activation)
    entries.push_back(fmt::format(R"("rmin": np.float32({:.7g}), "rmax": np.float32({:.7g}))", row.low, row.high));
  if (row.axis && row.block == 0) entries.push_back(fmt::format(R"("axis": {})", *row.axis));
  if (row.remedies.contains(Remedy::narrow_weights)) entries.emplace_back(R"("reduce_range": True)");
  entries.push_back(fmt::format(R"("symmetric": {})", row.is_symmetric ? "True" : "False"));
  return joined(entries, ", ");
}

void add_static(const Rows& rows, Names& lines) {
  lines.insert(lines.end(), {"# For quantize_static, beside your own settings.", "overrides = {"});
  for (const QuantizerRow* row : rows) {
    if (row->remedies.contains(Remedy::in_float) || row->remedies.contains(Remedy::move_outliers)) continue;
    Names tensors = row->followers;
    tensors.insert(tensors.begin(), row->tensor);
    for (const std::string& tensor : tensors)
      lines.push_back(fmt::format("    {}: [{{{}}}],", literal(tensor), overrides_of(*row)));
  }
  lines.insert(
      lines.end(),
      {"}", fmt::format(R"(settings = dict({}, extra_options={{"TensorQuantOverrides": overrides{}}}))", excluded(rows),
                        has(rows, Remedy::sixteen_bits) ? R"(, "UseQDQContribOps": True)" : "")});
}

void add_dynamic(const Rows& rows, Names& lines) {
  lines.insert(lines.end(),
               {"# For quantize_dynamic, beside your own settings.",
                fmt::format("settings = dict({}{}{})", has(rows, Remedy::per_channel) ? "per_channel=True, " : "",
                            has(rows, Remedy::narrow_weights) ? "reduce_range=True, " : "", excluded(rows))});
}

void add_packed(const Rows& rows, Names& lines) {
  std::map<std::tuple<std::int64_t, std::int64_t, bool>, NameSet> passes;
  for (const QuantizerRow* row : rows) {
    if (!row->remedies.contains(Remedy::in_float))
      passes[{row->bits, row->block, row->is_symmetric}].insert(row->nodes.begin(), row->nodes.end());
  }
  lines.insert(lines.end(),
               {"# For the float `model`, ahead of your own MatMulNBitsQuantizer, which then takes the settings.",
                "for bits, block, symmetric, nodes in ["});
  for (const auto& [form, nodes] : passes) {
    const auto& [bits, block, is_symmetric] = form;
    lines.push_back(fmt::format("    ({}, {}, {}, {}),", bits, block, is_symmetric ? "True" : "False", literal(nodes)));
  }
  lines.insert(lines.end(),
               {"]:", "    others = [node.name for node in model.graph.node if node.name not in nodes]",
                "    form = dict(bits=bits, block_size=block, is_symmetric=symmetric)",
                "    wider = MatMulNBitsQuantizer(model, nodes_to_exclude=others, **form)", "    wider.process()",
                "    model = wider.model.model", fmt::format("settings = dict({})", excluded(rows))});
}

}  // namespace

Names recipe_of(const Requantization& repair) {
  std::map<QuantizerKind, Rows> by_tool;
  Rows all;
  for (const QuantizerRow& row : repair.ranking) {
    if (row.remedies.empty()) continue;
    const QuantizerKind like_weight = row.block > 0 ? QuantizerKind::packed_layer : QuantizerKind::activation;
    by_tool[row.kind == QuantizerKind::weight ? like_weight : row.kind].push_back(&row);
    all.push_back(&row);
  }
  // Without a quantized activation, the Q/DQ weights are those that quantize_dynamic made for its Gather nodes.
  const auto has_kind = [&](QuantizerKind kind) {
    return std::ranges::count(repair.ranking, kind, &QuantizerRow::kind) > 0;
  };
  if (has_kind(QuantizerKind::dynamic_layer) && !has_kind(QuantizerKind::activation)) {
    if (const auto weights = by_tool.extract(QuantizerKind::activation))
      std::ranges::copy(weights.mapped(), std::back_inserter(by_tool[QuantizerKind::dynamic_layer]));
  }
  Names lines;
  for (const auto& [kind, rows] : by_tool) {
    (kind == QuantizerKind::activation      ? add_static
     : kind == QuantizerKind::dynamic_layer ? add_dynamic
                                            : add_packed)(rows, lines);
  }
  if (has(all, Remedy::move_outliers))
    lines.emplace_back(
        "# No setting moves one layer's outliers into its weights, so that part of the repair is left out.");
  return lines;
}

}  // namespace whydiff
