#include "render/csv.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/ascend_results.h"
#include "render/page.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

constexpr std::string_view kColumns =
    "Index,OpType,NPUDump,DataType,Address,GroundTruth,DataType,Address,TensorIndex,Shape,OverFlow,CosineSimilarity,"
    "MaxAbsoluteError,AccumulatedRelativeError,RelativeEuclideanDistance,KullbackLeiblerDivergence,StandardDeviation,"
    "MeanAbsoluteError,RootMeanSquareError,MaxRelativeError,MeanRelativeError,CompareFailReason";
/// Ascend's mark for a cell with no value.
const std::string kAbsent = "NaN";

std::string quoted(const std::string& text) {
  if (text.find_first_of("\",; ") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

/// It stays text in a spreadsheet, and on a terminal.
std::string text_cell(const std::string& text) { return quoted((needs_apostrophe(text) ? "'" : "") + printable(text)); }

std::string number_cell(double value, int decimals = 6) {
  return std::isnan(value) ? kAbsent : fmt::format("{:.{}f}", value, decimals);
}

std::string moments_text(const AscendMetrics::Moments& side) {
  return lower_case(fmt::format("({};{})", number_cell(side.mean, 3), number_cell(side.deviation, 3)));
}

std::string numpy_name(DType type) {
  const std::string name(name_of(type));
  if (type == DType::boolean) return "bool";
  if (type == DType::bf16) return "bfloat16";
  if (is_float(type) && size_of(type) == 1) return "float" + name.substr(1, 1) + "_" + name.substr(2);
  return (is_float(type) ? "float" : name[0] == 'u' ? "uint" : "int") + name.substr(1);
}

/// An f16 device's tensors are often saved as f32.
DType type_of(const SideStatistics& tensor, const Identity& side) {
  return side.precision == DType::f16 && tensor.fits_f16 && size_of(tensor.dtype) > 2 ? DType::f16 : tensor.dtype;
}

/// As in Ascend's check, a NaN hides it.
bool overflows(const SideStatistics& tensor, DType type) {
  const double peak = tensor.inf_count > 0 ? HUGE_VAL : std::max(-tensor.min, tensor.max);
  return type == DType::f16 && tensor.nan_count == 0 && peak >= format_of(type).largest;
}

std::string fail_reason(const TensorRow& row, const Report& report) {
  if (!row.metrics) return as_sentence(sentence_of(row.problem));
  const auto rewrite = std::ranges::find(report.findings, Cause::graph_rewrite, &Finding::cause);
  if (row.role == Role::output && !row.meets_requirement && rewrite != report.findings.end()) {
    return fmt::format("The optimiser breaks {}. The other rows are from a second run, which may hide that.",
                       listed(rewrite->nodes));
  }
  const Metrics& metrics = *row.metrics;
  if (metrics.count == 0) return "The tensor is empty.";
  if (metrics.non_finite_mismatches > 0) return "NaN or Inf is misplaced.";
  if (metrics.finite_count < metrics.count) return "Both sides have NaN or Inf, in the same places.";
  if (metrics.count == 1) return "The tensor has one element, so its cosine says nothing.";
  if (metrics.cosine != 0 || metrics.unequal_count == 0) return "";
  if (metrics.target.min == 0 && metrics.target.max == 0) return "The target is all zeros.";
  return std::isinf(metrics.relative_l2) ? "The reference is all zeros." : "";
}

Names cells_of(const TensorRow& row, const std::string& reason, const Report& report) {
  const std::string node = text_cell(row.node.empty() ? row.name : row.node);
  const std::string op_type = row.role == Role::input ? "Data" : row.op_type.empty() ? kAbsent : row.op_type;
  std::string target_type = kAbsent;
  std::string reference_type = kAbsent;
  std::string overflow = kAbsent;
  if (row.metrics) {
    const DType type = type_of(row.metrics->target, report.target);
    target_type = numpy_name(type);
    reference_type = numpy_name(type_of(row.metrics->reference, report.reference));
    overflow = overflows(row.metrics->target, type) ? "YES" : "NO";
  }
  Names extents;
  for (const std::int64_t extent : row.shape) extents.push_back(std::to_string(extent));
  const AscendMetrics metrics = row.ascend ? *row.ascend : AscendMetrics();
  return {std::to_string(row.index),
          text_cell(op_type),
          node,
          target_type,
          kAbsent,
          node,
          reference_type,
          kAbsent,
          text_cell(row.name + ":output:0"),
          row.metrics || !extents.empty() ? quoted("[" + joined(extents, ",") + "]") : kAbsent,
          overflow,
          number_cell(metrics.cosine),
          number_cell(metrics.max_abs),
          number_cell(metrics.accumulated_relative),
          number_cell(metrics.relative_l2),
          number_cell(metrics.kl_divergence),
          metrics.sides ? quoted(moments_text(metrics.sides->target) + "," + moments_text(metrics.sides->reference))
                        : kAbsent,
          number_cell(metrics.mean_abs),
          number_cell(metrics.rms),
          number_cell(metrics.max_relative),
          number_cell(metrics.mean_relative),
          text_cell(reason)};
}

struct Line {
  TensorRow row;
  std::string reason;
};

/// With one for each tensor that decides the verdict but has no row, such as an output that the target lacks.
std::vector<Line> lines_of(const Report& report) {
  std::vector<Line> lines;
  std::int64_t index = 0;
  for (const TensorRow& row : report.tensors) {
    lines.push_back({row, fail_reason(row, report)});
    index = std::max(index, row.index + 1);
  }
  for (const Finding& finding : report.findings) {
    if (finding.cause != Cause::unmeasured || finding.tensor.empty()) continue;
    if (std::ranges::count(report.tensors, finding.tensor, &TensorRow::name) > 0) continue;
    lines.push_back({{.index = index++, .name = finding.tensor, .role = Role::output}, wording_of(finding).summary});
  }
  return lines;
}

}  // namespace

std::string render_csv(const Report& report) {
  const std::vector<Line> lines = lines_of(report);
  // A reader takes the row with the last index for the output, unless this column of Ascend's says otherwise.
  const auto last = std::ranges::max_element(lines, {}, [](const Line& line) { return line.row.index; });
  const bool marks_outputs = std::ranges::any_of(
      lines, [&](const Line& line) { return (line.row.role == Role::output) != (line.row.index == last->row.index); });
  std::string table = fmt::format("{}{}\n", kColumns, marks_outputs ? ",IsOutputNode" : "");
  for (const auto& [row, reason] : lines) {
    Names cells = cells_of(row, reason, report);
    if (marks_outputs) cells.emplace_back(row.role == Role::output ? "YES" : "NO");
    table += joined(cells, ",") + '\n';
  }
  return table;
}

}  // namespace whydiff
