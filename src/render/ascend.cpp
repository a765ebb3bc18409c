#include "render/ascend.h"

#include <fmt/core.h>

#include "render/json_values.h"
#include "render/sections.h"

namespace whydiff {
namespace {

Json row_json(const AscendRow& row) {
  Json object{{"index", row.index}, {"name", row.name()}};
  set_unless_empty(object, "node", row.node);
  set_unless_empty(object, "op_type", row.op_type);
  object["role"] = name_of(row.role);
  if (row.meets_requirement) object["meets_requirement"] = *row.meets_requirement;
  const AscendMetrics& metrics = row.metrics;
  for (const auto& [key, value] : {std::pair("cosine", metrics.cosine),
                                   {"relative_l2", metrics.relative_l2},
                                   {"max_abs", metrics.max_abs},
                                   {"mean_abs", metrics.mean_abs}}) {
    if (!std::isnan(value)) object["metrics"][key] = number(value);
  }
  set_unless_empty(object, "problem", row.fail_reason);
  return object;
}

void add_table(const std::vector<AscendRow>& rows, Page& page) {
  const auto cell = [](double value, bool is_error) {
    return std::isnan(value) ? "" : is_error ? fmt::format("{:.2e}", value) : fmt::format("{:.6f}", value);
  };
  std::vector<TableRow> lines{{{"#", "cosine", "rel. L2", "max abs", "overflow", " tensor"}}};
  for (const AscendRow& row : rows) {
    const bool fails = row.meets_requirement == false;
    lines.push_back(
        {{std::to_string(row.index), cell(row.metrics.cosine, false), cell(row.metrics.relative_l2, true),
          cell(row.metrics.max_abs, true), row.marked_as_overflow ? "YES" : "", (fails ? "!" : " ") + row.name()},
         fails ? Tone::bad : Tone::plain});
  }
  page.table(lines);
}

}  // namespace

std::string table_headline(const Report& report) {
  const std::string& path = report.target.label;
  switch (report.verdict()) {
    case Verdict::pass: return fmt::format("the outputs in {} are accurate enough", path);
    case Verdict::fail: return fmt::format("{} shows a fault", path);
    default: return fmt::format("{} does not show whether the outputs are right", path);
  }
}

std::string render_advisor_summary(const AscendAdvice& ascend) {
  return fmt::format("Detection Type: {}\nOperator Index: {}\nExpert Advice: {}\n", ascend.detection_type,
                     ascend.operator_index, ascend.advice);
}

void add_json(const AscendAdvice& ascend, Json& document) {
  document["ascend"] = {{"detection_type", ascend.detection_type}, {"operator_index", ascend.operator_index}};
  Json unpaired{{"reference", Json::array()}, {"target", Json::array()}};
  Json tensors = Json::array();
  for (const AscendRow& row : ascend.rows) {
    if (row.has_counterpart) {
      tensors.push_back(row_json(row));
    } else if (row.node == "*") {
      unpaired["reference"].push_back(row.reference_nodes);
    } else {
      unpaired["target"].push_back(row.name());
    }
  }
  document["unpaired"] = std::move(unpaired);
  document["tensors"] = std::move(tensors);
}

void add_text(const AscendAdvice& ascend, const TextStyle& style, Page& page) {
  page.end_line().paragraph(fmt::format("Ascend's advisor would say: Detection Type {}, Operator Index {}.",
                                        ascend.detection_type, ascend.operator_index),
                            0);
  if (!style.verbose) return;
  page.paragraph("Its advice: " + ascend.advice, 2);
  add_table(ascend.rows, page);
}

}  // namespace whydiff
