#include "render/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ranges.h"
#include "findings/doctor_results.h"
#include "findings/facts/judge.h"
#include "findings/fix_results.h"
#include "findings/invocation.h"
#include "findings/requantization.h"
#include "render/page.h"
#include "render/sections.h"
#include "render/wording/arithmetic.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"
#include "render/wording/sides.h"
#include "render/wording/suggestions.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

/// What fits on one screen.
constexpr std::size_t kFullFindings = 2;
constexpr std::size_t kBriefFindings = 6;

Tone tone_of(Verdict verdict) {
  return verdict == Verdict::fail ? Tone::bad : verdict == Verdict::pass ? Tone::good : Tone::doubtful;
}

const judge_facts::PrecisionOnlyStated* only_stated_precision(const Report& report) {
  return find_fact<JudgeFact, judge_facts::PrecisionOnlyStated>(report.notes);
}

std::string target_name(const Report& report) {
  const auto* precision = only_stated_precision(report);
  if (precision == nullptr) return side_name(report.target);
  return fmt::format("{} (judged as {})", report.target.label, name_of(precision->stated));
}

std::string comparison_headline(const Report& report) {
  Names failing;
  Names failing_inside;
  for (const TensorRow& row : report.tensors) {
    if (row.role == Role::output && !row.meets_requirement)
      (row.is_inner ? failing_inside : failing).push_back(row.name);
  }
  const std::string target = (report.target_model.empty() ? "" : report.target_model + " on ") + target_name(report);
  const std::string reference = side_name(report.reference);
  if (report.verdict() == Verdict::pass) return fmt::format("{} agrees with {}", target, reference);
  if (report.verdict() == Verdict::inconclusive) {
    return fmt::format("{} could not be fully compared with {}", target, reference);
  }
  if (!failing.empty()) return fmt::format("{} differs from {} on {}", target, reference, outputs_text(failing));
  if (!failing_inside.empty())
    return fmt::format("{} differs from {} on {}", target, reference, quoted_names("inner tensor", failing_inside));
  const Finding& root = report.findings.at(0);
  const std::string& culprit = root.wrong_side == WrongSide::reference ? reference : target;
  if (root.cause == Cause::nondeterministic) return fmt::format("{} disagrees with itself between runs", culprit);
  if (report.tensors.empty()) {
    return fmt::format("{} {} this model", culprit,
                       root.cause == Cause::crash  ? "crashes on"
                       : root.cause == Cause::hang ? "hangs on"
                                                   : "cannot load or run");
  }
  return fmt::format("{} agrees with {} on the compared outputs, but there is a fault", target, reference);
}

void add_title(const Report& report, const Finding& finding, Page& page) {
  page.add(name_of(finding.cause), tone_of(verdict_of(finding.cause)));
  const auto* groups = find_fact<JudgeFact, judge_facts::QuantizedGroups>(finding.facts);
  const Names& nodes = groups != nullptr ? groups->operators : finding.nodes;
  const std::string place = nodes.empty() ? finding.tensor
                            : nodes.size() <= 4
                                ? joined(nodes, ", ")
                                : fmt::format("{} nodes, from {} to {}", nodes.size(), nodes.front(), nodes.back());
  if (!place.empty()) page.add("  ").add(place, Tone::strong);
  if (!place.empty() && finding.index)
    page.add(fmt::format("  ({} {})", report.ascend ? "index" : "tensor", *finding.index), Tone::faint);
  if (!finding.items.empty()) page.add("  ").add(ranges_text("item", finding.items), Tone::strong);
  if (finding.request) page.add("  ").add("from request " + with_commas(*finding.request), Tone::strong);
  if (finding.step) page.add("  ").add("at step " + with_commas(*finding.step), Tone::strong);
  if (finding.wrong_side == WrongSide::reference) page.add("  (in the reference)");
  if (finding.wrong_side == WrongSide::both) page.add("  (on both sides)");
  page.end_line();
}

/// With as many digits as it takes to show the difference.
std::pair<std::string, std::string> values_text(const Difference& difference) {
  const auto is_whole = [](double value) { return std::abs(value) < 0x1p53 && value == std::round(value); };
  if (is_whole(difference.expected) && is_whole(difference.got) && std::abs(difference.expected) > 0x1p24) {
    return {fmt::format("{:.0f}", difference.expected), fmt::format("{:.0f}", difference.got)};
  }
  std::pair<std::string, std::string> texts;
  for (int digits = 6; digits <= 18 && texts.first == texts.second; digits += 3) {
    const auto text = [&](double value) {
      return std::isnan(value) ? "nan" : fmt::format("{:.{}g}", value == 0 ? 0 : value, digits);
    };
    texts = {text(difference.expected), text(difference.got)};
  }
  return texts;
}

void add_examples(const std::vector<Difference>& examples, Page& page) {
  std::vector<std::array<std::string, 3>> lines;
  std::array<std::size_t, 2> widths{};
  for (const Difference& example : examples) {
    Names at;
    for (const std::int64_t coordinate : example.at) at.push_back(std::to_string(coordinate));
    const auto [expected, got] = values_text(example);
    const std::string index = at.empty() ? "scalar" : fmt::format("[{}]", joined(at, ","));
    const auto& line = lines.emplace_back(std::array{index, expected, got});
    widths = {std::max(widths[0], line[0].size()), std::max(widths[1], line[1].size())};
  }
  for (const auto& [at, expected, got] : lines) {
    page.add(fmt::format("    {:{}}   expected {:{}}   got {}", at, widths[0], expected, widths[1], got)).end_line();
  }
}

void add_findings(const Report& report, const TextStyle& style, Page& page) {
  const std::size_t full = style.verbose ? report.findings.size() : std::min(report.findings.size(), kFullFindings);
  const std::size_t brief = std::min(report.findings.size(), full + kBriefFindings);
  for (std::size_t i = 0; i < full; ++i) add_finding(report, report.findings[i], page.end_line());
  if (brief == full) return;
  page.end_line();
  for (std::size_t i = full; i < brief; ++i) {
    const Finding& finding = report.findings[i];
    add_title(report, finding, page);
    // Its title then names no place.
    if (finding.tensor.empty() && finding.nodes.empty() && finding.items.empty())
      page.paragraph(wording_of(finding).summary, 2);
  }
  page.paragraph(fmt::format("--verbose shows all {} findings in full.", report.findings.size()), 0, Tone::faint);
}

void add_nodes(const std::vector<UncheckedNode>& nodes, std::string_view heading, const TextStyle& style, Page& page) {
  std::map<std::string, Names> by_reason;
  for (const UncheckedNode& node : nodes) by_reason[sentence_of(node.reason)].push_back(node.node);
  std::size_t shown = 0;
  for (const auto& [reason, names] : by_reason) {
    if (!style.verbose && ++shown > kFullFindings) break;
    page.paragraph(
        as_sentence(fmt::format("{} ({}): {}", heading, listed(names, style.verbose ? names.size() : 2), reason)), 0);
  }
}

std::string figures_text(const Metrics& metrics, std::optional<double> score) {
  // The three figures are of the finite values alone, which may well be equal.
  const std::string errors =
      metrics.non_finite_mismatches > 0
          ? fmt::format("{:>9}  {:>9}  {:>9}", "-", "-", "-")
          : fmt::format("{:9.6f}  {:9.2e}  {:9.2e}", metrics.cosine, metrics.relative_l2, metrics.max_abs);
  return fmt::format("{}  {:7}  {:>7}", errors,
                     std::max(metrics.non_finite_mismatches, metrics.target.nan_count + metrics.target.inf_count),
                     score ? fmt::format("{:.2g}", *score) : "");
}

void add_listing(const Listing& listing, Page& page) {
  std::vector<TableRow> rows{{{"#", "role", "type", "shape", "tensor", "computed by"}}};
  for (const Listing::Item& item : listing.tensors) {
    const std::string role(item.role == Role::input || item.role == Role::output ? name_of(item.role) : "");
    rows.push_back({{std::to_string(item.index), role, item.dtype, item.shape, item.name, item.node}});
  }
  for (std::size_t column = rows[0].cells.size(); column-- > 1;) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const TableRow& row) { return !row.cells[column].empty(); }))
      continue;
    for (TableRow& row : rows) row.cells.erase(row.cells.begin() + static_cast<std::ptrdiff_t>(column));
  }
  page.table(rows);
}

void add_table(const Report& report, Page& page) {
  page.end_line()
      .add(fmt::format("{:>6}  {:>9}  {:>9}  {:>9}  {:>7}  {:>7}  {}", "#", "cosine", "rel. L2", "max abs", "NaN/Inf",
                       "score", "tensor"),
           Tone::strong)
      .end_line();
  for (const TensorRow& row : report.tensors) {
    const std::string cells = row.metrics ? figures_text(*row.metrics, row.score) : sentence_of(row.problem);
    page.add(fmt::format("{:6}  {} {}{}", row.index, cells, row.meets_requirement ? ' ' : '!', row.name),
             row.meets_requirement ? Tone::plain : Tone::bad)
        .end_line();
  }
  const bool has_scores =
      std::ranges::any_of(report.tensors, [](const TensorRow& row) { return row.score.has_value(); });
  page.paragraph(
      fmt::format(
          "! marks a tensor that misses the requirement.{}",
          has_scores ? " The score is the operator's own error, as a multiple of what rounding can explain." : ""),
      0, Tone::faint);
}

}  // namespace

void add_headline(const Report& report, Page& page) {
  constexpr std::array<std::string_view, 3> kWords{"PASS", "FAIL", "INCONCLUSIVE"};
  const std::string own = command_headline(report);
  page.add(kWords.at(static_cast<std::size_t>(report.verdict())), tone_of(report.verdict()))
      .add("  " + (own.empty() ? comparison_headline(report) : own));
  page.end_line();
  for (const std::string& remark : headline_remarks(report)) page.paragraph(remark, 6);
  for (const auto& [name, side] : {std::pair("target", &report.target), {"reference", &report.reference}}) {
    const std::optional<DeviceModel> device = arithmetic_of(*side);
    // A reference is worth a line only if it has a habit.
    const bool is_plain = !device || (size_of(dtype_of(device->storage)) >= 4 &&
                                      device->operands.value_or(device->storage) == device->storage);
    if (report.tensors.empty() || !device || (side == &report.reference && is_plain)) continue;
    const auto* stated = side == &report.target ? only_stated_precision(report) : nullptr;
    page.paragraph(
        stated != nullptr ? sentence_of(JudgeFact{*stated}) : fmt::format("The {} {}.", name, arithmetic_text(*device)),
        6);
    for (const auto& [provider, other] : side->other_arithmetic)
      page.paragraph(fmt::format("Its part on {} {}.", provider, arithmetic_text(other)), 6);
  }
  Names stand_ins;
  for (const TensorRow& row : report.tensors) {
    if (row.is_inner && report.invocation && report.invocation->options.output_nodes.empty())
      stand_ins.push_back(row.name);
  }
  if (!stand_ins.empty()) {
    page.paragraph(fmt::format("The target's dump lacks an output of the model, so the {} count{} as output below.",
                               quoted_names("inner tensor", stand_ins), stand_ins.size() == 1 ? "s" : ""),
                   6);
  }
  if (!report.samples.empty()) {
    const auto failed = std::ranges::count(report.samples, true, &SampleResult::fails);
    page.paragraph(
        fmt::format("{} of {} fail{}. The report is about {}.", failed, counted(report.samples.size(), "sample"),
                    failed == 1 ? "s" : "", report.diagnosed_sample),
        6);
  }
}

void add_finding(const Report& report, const Finding& finding, Page& page) {
  add_title(report, finding, page);
  const Wording wording = wording_in(report, finding);
  page.paragraph(wording.summary, 2);
  add_examples(finding.examples, page);
  for (const std::string& detail : wording.details) page.paragraph(detail, 2);
  if (!finding.passes.empty())
    page.paragraph(fmt::format("Optimiser passes at fault: {}.", joined(finding.passes, ", ")), 2);
  page.end_line().paragraph("Next: " + wording.advice, 2, Tone::strong);
  for (const std::string& command : wording.commands) page.command(command);
}

void add_coverage(const Report& report, const TextStyle& style, Page& page) {
  const auto compared =
      std::ranges::count_if(report.tensors, [](const TensorRow& row) { return row.metrics.has_value(); });
  const auto missed = compared - std::ranges::count(report.tensors, true, &TensorRow::meets_requirement);
  // `generate` and `soak` judge by limits of their own.
  const bool has_limits = report.invocation && !report.generation && !report.soak;
  const std::string limits = has_limits ? requirement_text(report.invocation->options.requirement) : "";
  if (!report.tensors.empty()) {
    page.paragraph(fmt::format("{} compared, {} outside the requirement{}.", counted(compared, "tensor"),
                               with_commas(missed), has_limits ? " (" + limits + ")" : ""),
                   0);
  } else if (has_limits && report.command == "fix" &&
             !(report.fix && report.fix->quantized && report.fix->quantized->after.mean_kl)) {
    page.paragraph(fmt::format("The requirement for each output: {}.", limits), 0);
  }
  if (report.healthy_operators && !report.tensors.empty()) {
    page.paragraph(fmt::format("{} recomputed in float64 and found right, apart from rounding{}.",
                               counted(*report.healthy_operators, "operator"),
                               report.unchecked.empty()
                                   ? ""
                                   : fmt::format("; {} could not be checked", with_commas(report.unchecked.size()))),
                   0);
  }
  Names uncompared;
  for (const TensorRow& row : report.tensors) {
    if (!row.metrics) uncompared.push_back(row.name);
  }
  if (!uncompared.empty())
    page.paragraph(fmt::format("Values not compared, since the shapes differ or a file cannot be read: {}.",
                               listed(uncompared, kNamesListed)),
                   0);
  add_nodes(report.unchecked, "Not checked", style, page);
  add_nodes(report.weakly_checked, "Checked only against ONNX Runtime", style, page);
  for (const auto& [side, names] :
       {std::pair("reference", &report.unpaired_reference), {"target", &report.unpaired_target}}) {
    if (names->empty()) continue;
    const bool may_be_merged = names == &report.unpaired_reference && report.healthy_operators &&
                               std::ranges::count(report.findings, Gap::tensors, &Finding::gap) == 0;
    page.paragraph(fmt::format("Only in the {}{}, so not compared: {}.", side,
                               may_be_merged ? " (usual where a runtime merges operators)" : "",
                               listed(*names, style.verbose ? names->size() : kNamesListed)),
                   0);
  }
  Facts notes = report.notes;
  // The headline has said this.
  std::erase_if(notes,
                [](const Fact& note) { return note.as<JudgeFact, judge_facts::PrecisionOnlyStated>() != nullptr; });
  for (const std::string& note : sentences_of(notes)) page.paragraph(note, 0);
  for (const auto& [name, side] : {std::pair("reference", &report.reference), {"target", &report.target}}) {
    for (const std::string& text : {binding_text(*side), fallback_text(*side)}) {
      if (!text.empty()) page.paragraph(fmt::format("In the {}: {}", name, text), 0);
    }
  }
  for (const Identity* side : {&report.reference, &report.target}) {
    if (!side->library.empty())
      page.add(fmt::format("{}: {}", side == &report.target ? "target" : "reference", runtime_text(*side)), Tone::faint)
          .end_line();
  }
}

std::string render_text(const Report& report, const TextStyle& style) {
  Page page(style.coloured);
  // An explained code is no diagnosis.
  const bool is_diagnosis = !report.doctor || report.doctor->source != DoctorResults::Source::code;
  if (is_diagnosis) add_headline(report, page);
  if (is_diagnosis && !findings_come_last(report)) add_findings(report, style, page);
  for_each_section(report, [&](const auto& section) { add_text(section, style, page); });
  if (is_diagnosis && findings_come_last(report)) add_findings(report, style, page);
  add_coverage(report, style, page.end_line());
  if (style.verbose && !report.tensors.empty()) add_table(report, page);
  return page.text();
}

std::string render_text(const Listing& listing, const TextStyle& style) {
  Page page(style.coloured);
  if (listing.producer) {
    page.add(fmt::format("Wrote {} from {} to {}", counted(listing.tensors.size(), "tensor"),
                         side_name(*listing.producer), listing.path))
        .end_line();
    if (!listing.producer->library.empty()) page.add(runtime_text(*listing.producer), Tone::faint).end_line();
    for (const std::string& text : {binding_text(*listing.producer), fallback_text(*listing.producer)}) {
      if (!text.empty()) page.paragraph(text, 0);
    }
  }
  if (!listing.producer)
    page.add(fmt::format("{} has {}.", listing.path, counted(listing.tensors.size(), "tensor"))).end_line();
  if ((!listing.producer || style.verbose) && !listing.tensors.empty()) add_listing(listing, page);
  for (const std::string& note : sentences_of(listing.notes)) page.paragraph(note, 0);
  return page.text();
}

}  // namespace whydiff
