#include "render/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ranges.h"
#include "findings/doctor_results.h"
#include "findings/facts/judge.h"
#include "render/page.h"
#include "render/sections.h"
#include "render/wording/arithmetic.h"
#include "render/wording/outputs.h"
#include "render/wording/sides.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

/// What fits on one screen.
constexpr std::size_t kFullFindings = 2;
constexpr std::size_t kBriefFindings = 6;

Tone tone_of(Verdict verdict) {
  return verdict == Verdict::fail ? Tone::bad : verdict == Verdict::pass ? Tone::good : Tone::doubtful;
}

std::string comparison_headline(const Report& report) {
  Names failing;
  for (const TensorRow& row : report.tensors) {
    if (row.role == Role::output && !row.meets_requirement) failing.push_back(row.name);
  }
  const std::string target =
      (report.target_model.empty() ? "" : report.target_model + " on ") + side_name(report.target);
  const std::string reference = side_name(report.reference);
  if (report.verdict() == Verdict::pass) return fmt::format("{} agrees with {}", target, reference);
  if (report.verdict() == Verdict::inconclusive) {
    return fmt::format("{} could not be fully compared with {}", target, reference);
  }
  if (!failing.empty()) return fmt::format("{} differs from {} on {}", target, reference, outputs_text(failing));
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

void add_title(const Finding& finding, Page& page) {
  page.add(name_of(finding.cause), tone_of(verdict_of(finding.cause)));
  const auto* groups = find_fact<JudgeFact, judge_facts::QuantizedGroups>(finding.facts);
  const Names& nodes = groups != nullptr ? groups->operators : finding.nodes;
  const std::string place = nodes.empty() ? finding.tensor
                            : nodes.size() <= 4
                                ? joined(nodes, ", ")
                                : fmt::format("{} nodes, from {} to {}", nodes.size(), nodes.front(), nodes.back());
  if (!place.empty())
    page.add("  ").add(finding.index ? fmt::format("#{} {}", *finding.index, place) : place, Tone::strong);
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
  for (std::size_t i = 0; i < full; ++i) add_finding(report.findings[i], page.end_line());
  if (brief == full) return;
  page.end_line();
  for (std::size_t i = full; i < brief; ++i) {
    const Finding& finding = report.findings[i];
    add_title(finding, page);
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

void add_table(const Report& report, Page& page) {
  page.end_line()
      .add(fmt::format("{:>6}  {:>9}  {:>9}  {:>9}  {:>7}  {:>7}  {}", "#", "cosine", "rel. L2", "max abs", "NaN/Inf",
                       "score", "tensor"),
           Tone::strong)
      .end_line();
  for (const TensorRow& row : report.tensors) {
    const std::string cells = !row.metrics ? sentence_of(row.problem)
                                           : fmt::format("{:9.6f}  {:9.2e}  {:9.2e}  {:7}  {:>7}", row.metrics->cosine,
                                                         row.metrics->relative_l2, row.metrics->max_abs,
                                                         row.metrics->target.nan_count + row.metrics->target.inf_count,
                                                         row.score ? fmt::format("{:.2g}", *row.score) : "");
    page.add(fmt::format("{:6}  {} {}{}", row.index, cells, row.meets_requirement ? ' ' : '!', row.name),
             row.meets_requirement ? Tone::plain : Tone::bad)
        .end_line();
  }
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
    page.paragraph(fmt::format("The {} {}.", name, arithmetic_text(*device)), 6);
    for (const auto& [provider, other] : side->other_arithmetic)
      page.paragraph(fmt::format("Its part on {} {}.", provider, arithmetic_text(other)), 6);
  }
  if (!report.samples.empty()) {
    const auto failed = std::ranges::count(report.samples, true, &SampleResult::fails);
    page.paragraph(
        fmt::format("{} of {} fail{}. The report is about {}.", failed, counted(report.samples.size(), "sample"),
                    failed == 1 ? "s" : "", report.diagnosed_sample),
        6);
  }
}

void add_finding(const Finding& finding, Page& page) {
  add_title(finding, page);
  const Wording wording = wording_of(finding);
  page.paragraph(wording.summary, 2);
  add_examples(finding.examples, page);
  for (const std::string& detail : wording.details) page.paragraph(detail, 2);
  if (!finding.passes.empty())
    page.paragraph(fmt::format("Optimiser passes at fault: {}.", joined(finding.passes, ", ")), 2);
  page.end_line().paragraph("Next: " + wording.advice, 2, Tone::strong);
}

void add_coverage(const Report& report, const TextStyle& style, Page& page) {
  const auto compared =
      std::ranges::count_if(report.tensors, [](const TensorRow& row) { return row.metrics.has_value(); });
  const auto missed = compared - std::ranges::count(report.tensors, true, &TensorRow::meets_requirement);
  std::string line =
      fmt::format("{} compared, {} outside the requirement.", counted(compared, "tensor"), with_commas(missed));
  if (report.healthy_operators) {
    line += fmt::format(" {} replayed within rounding", counted(*report.healthy_operators, "operator"));
    line += report.unchecked.empty() ? "." : fmt::format(", {} unchecked.", with_commas(report.unchecked.size()));
  }
  if (!report.tensors.empty()) page.paragraph(line, 0);
  Names uncompared;
  for (const TensorRow& row : report.tensors) {
    if (!row.metrics) uncompared.push_back(row.name);
  }
  if (!uncompared.empty())
    page.paragraph(fmt::format("Unreadable or different in shape: {}.", listed(uncompared, kNamesListed)), 0);
  add_nodes(report.unchecked, "Unchecked", style, page);
  add_nodes(report.weakly_checked, "Judged by ONNX Runtime, on weaker evidence", style, page);
  for (const auto& [side, names] :
       {std::pair("reference", &report.unpaired_reference), {"target", &report.unpaired_target}}) {
    if (!names->empty())
      page.paragraph(
          fmt::format("Unpaired in the {}: {}.", side, listed(*names, style.verbose ? names->size() : kNamesListed)),
          0);
  }
  for (const std::string& note : sentences_of(report.notes)) page.paragraph(note, 0);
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
  if (!listing.producer || style.verbose) {
    for (const Listing::Item& item : listing.tensors) {
      const std::string_view role = item.role == Role::input || item.role == Role::output ? name_of(item.role) : "";
      page.add(fmt::format("{:6}  {:6}  {:4}  {:16}  {}", item.index, role, item.dtype, item.shape, item.name));
      page.add(item.node.empty() ? "" : "  from " + item.node, Tone::faint).end_line();
    }
  }
  for (const std::string& note : sentences_of(listing.notes)) page.paragraph(note, 0);
  return page.text();
}

}  // namespace whydiff
