#include <fmt/core.h>

#include <algorithm>

#include "render/json_values.h"
#include "render/sections.h"
#include "render/wording/fix.h"

namespace whydiff {
namespace {

/// With the rest of the report, this fills one screen.
constexpr std::size_t kNodesListed = 12;

/// OnnxModel's own remove_cascaded_cast_nodes would also remove casts that the model needs.
constexpr const char* kConversionScript = R"(from onnx import TensorProto, helper
from onnxruntime.transformers import float16, onnx_model
model = float16.convert_float_to_float16(model, keep_io_types=True, node_block_list=node_block_list)
# It casts to f16 and back between two f32 nodes, which would bring an overflow back.
casts = [(node, helper.get_node_attr_value(node, "to")) for node in model.graph.node if node.op_type == "Cast"]
wide = {cast.output[0]: cast.input[0] for cast, to in casts if to == TensorProto.FLOAT16}
for cast in (cast for cast, to in casts if to == TensorProto.FLOAT and cast.input[0] in wide):
    cast.input[0] = wide[cast.input[0]]
del model.graph.value_info[:]
onnx_model.OnnxModel(model).topological_sort()
onnx_model.OnnxModel(model).prune_graph())";

Json kept_json(const KeptNode& kept) {
  Json object{
      {"node", kept.node}, {"op_type", kept.op_type}, {"reason", name_of(kept.reason)}, {"why", why_kept(kept)}};
  set_unless_empty(object, "otherwise", outcome_if_narrow(kept));
  return object;
}

Json clamped_json(const ClampedConstant& constant) {
  return {{"tensor", constant.tensor}, {"from", number(constant.from)}, {"to", number(constant.to)}};
}

void add_needed(const FixResults& fix, const TextStyle& style, Page& page) {
  std::size_t count = 0;
  for (const KeptNode& kept : fix.kept) {
    if (!kept.is_chosen() || (++count > kNodesListed && !style.verbose)) continue;
    if (count == 1) page.add("Kept in f32:", Tone::strong).end_line();
    const bool shows_outcome = kept.otherwise && (style.verbose || kept.reason == KeptFor::rounding);
    const std::string outcome =
        shows_outcome ? fmt::format("; in {}, {}", name_of(fix.precision), outcome_if_narrow(kept)) : "";
    page.paragraph(fmt::format("{}  {}: {}{}", kept.node, name_of(kept.reason), why_kept(kept), outcome), 2);
  }
  if (count > kNodesListed && !style.verbose)
    page.paragraph(fmt::format("and {} more, which --verbose lists.", count - kNodesListed), 2, Tone::faint);
}

void add_unconverted(const FixResults& fix, const TextStyle& style, Page& page) {
  std::map<std::string, Names> by_reason;
  for (const KeptNode& kept : fix.kept) {
    if (!kept.is_chosen()) by_reason[why_kept(kept)].push_back(kept.node);
  }
  for (const auto& [why, names] : by_reason) {
    page.paragraph(fmt::format("Not converted, as {}: {}.", why, listed(names, style.verbose ? names.size() : 3)), 0);
  }
}

}  // namespace

void add_json(const FixResults& fix, Json& document) {
  Json& section = document["fix"] = Json::object();
  set_unless_empty(section, "path", fix.path);
  section.update({{"samples", {{"fitted", fix.samples.fitted}, {"held_back", fix.samples.held_back}}},
                  {"trials", fix.trials},
                  {"loaded_by", fix.loaded_by}});
  if (fix.quantized) return add_json(*fix.quantized, section);
  const std::string type(name_of(fix.precision));
  section.update({{"precision", type},
                  {"kept", list_of(fix.kept, kept_json)},
                  {"node_block_list", fix.node_block_list},
                  {"clamped", list_of(fix.clamped, clamped_json)},
                  {type + "_nodes", fix.narrow_nodes},
                  {type + "_work_share", number(fix.narrow_work)},
                  {"casts", fix.casts}});
  if (!fix.like) return;
  for (const auto& [field, word] : fields_of(*fix.like)) section["arithmetic"][field] = word;
}

void add_text(const FixResults& fix, const TextStyle& style, Page& page) {
  if (fix.quantized) return add_text(*fix.quantized, !fix.path.empty(), style, page);
  add_needed(fix, style, page.end_line());
  add_unconverted(fix, style, page);
  Names clamped;
  for (const auto& [tensor, from, to] : fix.clamped)
    clamped.push_back(fmt::format("{} ({:.3g} to {:.5g})", tensor, from, to));
  if (!clamped.empty()) {
    page.paragraph(fmt::format("Constants moved into {}'s range: {}.", name_of(fix.precision),
                               listed(clamped, style.verbose ? clamped.size() : 3)),
                   0);
  }
  if (fix.node_block_list.empty() || fix.precision != DType::f16) return;
  // A JSON list of strings is a Python one too.
  const std::string list = Json(fix.node_block_list).dump(-1, ' ', false, Json::error_handler_t::replace);
  page.end_line().add("To have ONNX Runtime's converter do the same to the ONNX `model`:", Tone::strong).end_line();
  page.add("  node_block_list=" + list).end_line();
  for (const std::string& line : split(kConversionScript, '\n')) page.add("  " + line).end_line();
}

}  // namespace whydiff
