#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "findings/kernel_results.h"
#include "platform/system.h"
#include "render/json_values.h"
#include "render/sections.h"
#include "render/wording/kernel/first_difference.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

/// What fits on one screen, with the findings.
constexpr std::size_t kRows = 10;

std::string growth_text(const KernelItem& item) {
  constexpr std::array kNames{"none", "steady", "jump", "unclear"};
  return item.growth ? kNames.at(static_cast<std::size_t>(*item.growth)) : "";
}

template <typename T>
void set_number_if_known(Json& object, const char* key, const std::optional<T>& value) {
  if (!value) return;
  if constexpr (std::is_same_v<T, double>) {
    object[key] = number(*value);
  } else if constexpr (std::is_same_v<T, Horizon>) {
    constexpr std::array kBases{"measured", "at-least", "estimated"};
    object[key] = {{"steps", value->steps}, {"basis", kBases.at(static_cast<std::size_t>(value->basis))}};
  } else {
    object[key] = *value;
  }
}

Json item_json(const KernelItem& item) {
  Json object{{"item", item.item}, {"verdict", name_of(item.verdict)}};
  set_unless_empty(object, "tensor", item.tensor);
  object["largest_separation"] = number(item.largest_separation);
  object["final_separation"] = number(item.final_separation);
  set_number_if_known(object, "first_difference_step", item.first_difference_step);
  set_number_if_known(object, "parting_step", item.parting_step);
  set_number_if_known(object, "score", item.score);
  set_number_if_known(object, "double_score", item.double_score);
  set_number_if_known(object, "smallest_defect", item.smallest_defect);
  set_number_if_known(object, "lyapunov_exponent", item.lyapunov_exponent);
  set_number_if_known(object, "float_horizon", item.float_horizon);
  set_number_if_known(object, "double_horizon", item.double_horizon);
  set_number_if_known(object, "transient", item.transient);
  set_unless_empty(object, "growth", growth_text(item));
  set_number_if_known(object, "jump_step", item.jump_step);
  set_number_if_known(object, "variable", item.variable);
  return object;
}

Json curve_json(const SeparationCurve& curve) {
  Json object{{"item", curve.item}};
  set_unless_empty(object, "tensor", curve.tensor);
  object["steps"] = curve.steps;
  for (const double separation : curve.separations) object["separations"].push_back(number(separation));
  return object;
}

Json first_difference_json(const FirstDifference& difference) {
  Names sources;
  for (const FirstDifference::Source source : difference.sources) sources.emplace_back(name_of(source));
  Json object{{"step", difference.step}, {"sources", sources}, {"explanation", explanation_of(difference)}};
  if (!difference.agreeing_target.empty()) {
    object["agreeing"] = {{"reference", difference.agreeing_reference}, {"target", difference.agreeing_target}};
  }
  return object;
}

std::string step_cell(const std::optional<std::int64_t>& step) { return step ? with_commas(*step) : ""; }

std::string number_cell(const std::optional<double>& value, std::string_view format) {
  return value ? fmt::format(fmt::runtime(format), *value) : "";
}

std::string horizon_cell(const std::optional<Horizon>& horizon) {
  constexpr std::array kMarks{"", ">", "~"};
  return horizon ? kMarks.at(static_cast<std::size_t>(horizon->basis)) + with_commas(horizon->steps) : "";
}

/// Every item if they fit; else the most separated few of each verdict.
std::vector<const KernelItem*> rows_to_show(const KernelResults& results, const TextStyle& style) {
  std::vector<std::pair<int, const KernelItem*>> ranked;
  ranked.reserve(results.items.size());
  std::map<Cause, int> seen;
  for (const KernelItem& item : results.items) ranked.emplace_back(0, &item);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second->largest_separation; });
  for (auto& [rank, item] : ranked) rank = seen[item->verdict]++;
  std::ranges::sort(ranked);
  if (!style.verbose && ranked.size() > kRows) ranked.resize(kRows / 2);
  std::vector<const KernelItem*> rows;
  rows.reserve(ranked.size());
  for (const auto& [rank, item] : ranked) rows.push_back(item);
  std::ranges::sort(rows);
  return rows;
}

struct ItemColumn {
  std::string heading;
  /// Empty if the heading says it all.
  std::string meaning;
  std::function<std::string(const KernelItem&)> cell_of;
};

void add_table(const KernelResults& results, const TextStyle& style, Page& page) {
  using Item = const KernelItem&;
  const bool is_iterated = results.steps > 1;
  const auto fails = [](Item item) { return verdict_of(item.verdict) == Verdict::fail; };
  const bool fault_spreads = results.coupled.value_or(false) && std::ranges::any_of(results.items, fails);
  const std::vector<ItemColumn> columns{
      {"tensor", "", [](Item item) { return printable(item.tensor); }},
      {"item", "one row of the state, such as a particle", [](Item item) { return std::to_string(item.item); }},
      {"verdict",
       fault_spreads ? "`inherits` means that its own steps are right, and another item's error reaches it" : "",
       [&](Item item) {
         if (fault_spreads && item.verdict == Cause::consistent && item.parting_step) return std::string("inherits");
         return (item.transient.value_or(false) ? "transient, " : "") + std::string(name_of(item.verdict));
       }},
      {"growth", "", growth_text},
      {"step error", "of a single step, in multiples of normal rounding",
       [](Item item) { return number_cell(item.score, "{:.2g}"); }},
      {"in double", "the same, with both kernels built in double",
       [&](Item item) {
         return style.verbose || item.verdict == Cause::wrong_result ? number_cell(item.double_score, "{:.2g}") : "";
       }},
      {"difference", "the largest between the runs, relative to the item's size",
       [](Item item) { return number_cell(item.largest_separation, "{:.1e}"); }},
      {"first differs", "",
       [&](Item item) { return style.verbose || results.kernel.empty() ? step_cell(item.first_difference_step) : ""; }},
      {"rises at", "", [](Item item) { return step_cell(item.jump_step); }},
      {"apart at", "the step at which that passes 0.1%",
       [&](Item item) { return is_iterated ? step_cell(item.parting_step) : ""; }},
      {"growth rate", "of a tiny difference, per step (Lyapunov exponent); positive means chaos",
       [](Item item) { return number_cell(item.lyapunov_exponent, "{:+.2g}"); }},
      {"float lasts", "steps until a change of rounding alone moves the reference by 0.1% (~: estimated)",
       [](Item item) { return horizon_cell(item.float_horizon); }},
      {"double lasts", "", [](Item item) { return horizon_cell(item.double_horizon); }}};
  const std::vector<const KernelItem*> rows = rows_to_show(results, style);
  std::vector<TableRow> lines(1);
  for (const KernelItem* row : rows)
    lines.push_back({{}, verdict_of(row->verdict) == Verdict::pass ? Tone::plain : Tone::bad});
  Names legend;
  for (const auto& [heading, meaning, cell_of] : columns) {
    Names cells{heading};
    for (const KernelItem* row : rows) cells.push_back(cell_of(*row));
    if (std::ranges::count(cells, "") == std::ssize(rows)) continue;
    if (!meaning.empty()) legend.push_back(fmt::format("{}: {}.", heading, meaning));
    for (std::size_t i = 0; i < cells.size(); ++i) lines[i].cells.push_back(cells[i].empty() ? "-" : cells[i]);
  }
  page.table(lines);
  if (std::ssize(rows) < results.item_count) {
    page.paragraph(fmt::format("{} of {}{}.", with_commas(rows.size()), counted(results.item_count, "item"),
                               style.verbose ? "" : "; --verbose lists more"),
                   2, Tone::faint);
  }
  for (const std::string& line : legend) page.paragraph(line, 2, Tone::faint);
}

void add_first_difference(const FirstDifference& difference, bool is_iterated, Page& page) {
  page.paragraph(
      fmt::format("{} {}",
                  is_iterated ? fmt::format("The first differing bit is at step {}.", with_commas(difference.step))
                              : "The results are not equal bit for bit.",
                  explanation_of(difference)),
      0);
  if (difference.agreeing_target.empty()) return;
  if (difference.agreeing_target == difference.agreeing_reference) {
    page.paragraph(
        fmt::format("Tried: with {} on both sides, the runs are equal bit for bit.", difference.agreeing_target), 0);
    return;
  }
  page.paragraph("Tried: with these settings, the runs are equal bit for bit:", 0);
  page.add(fmt::format("  --reference {} --target {}", shell_word(difference.agreeing_reference),
                       shell_word(difference.agreeing_target)),
           Tone::strong)
      .end_line();
}

void add_reach(const KernelResults& results, Page& page) {
  std::string reach = fmt::format("Single steps were compared from {}", counted(results.samples, "starting state"));
  if (results.audited_steps > 0)
    reach += fmt::format(", and the reference repeated {} of the target's run", counted(results.audited_steps, "step"));
  reach += ".";
  if (results.smallest_defect) {
    reach += fmt::format(" A relative error of {:.1e} in one step would typically have been noticed",
                         *results.smallest_defect);
    reach += number_cell(results.smallest_double_defect, " ({:.1e} in double)") + ".";
  }
  page.paragraph(reach, 0);
  if (results.coupled.value_or(false)) page.paragraph("The items affect each other, so they share one growth rate.", 0);
}

}  // namespace

void add_json(const KernelResults& kernel, Json& document) {
  Json object = Json::object();
  set_unless_empty(object, "name", kernel.kernel);
  object["steps"] = kernel.steps;
  object["item_count"] = kernel.item_count;
  object["parting_separation"] = kernel.parting_separation;
  set_number_if_known(object, "coupled", kernel.coupled);
  if (kernel.samples > 0) object["samples"] = kernel.samples;
  if (kernel.audited_steps > 0) object["audited_steps"] = kernel.audited_steps;
  set_number_if_known(object, "smallest_defect", kernel.smallest_defect);
  set_number_if_known(object, "smallest_double_defect", kernel.smallest_double_defect);
  if (kernel.first_difference) object["first_difference"] = first_difference_json(*kernel.first_difference);
  set_unless_empty(object, "skipped", sentences_of(kernel.skipped));
  object["items"] = list_of(kernel.items, item_json);
  set_unless_empty(object, "curves", list_of(kernel.curves, curve_json));
  document["kernel"] = object;
}

void add_text(const KernelResults& kernel, const TextStyle& style, Page& page) {
  add_table(kernel, style, page);
  if (kernel.kernel.empty()) return;
  page.end_line();
  if (kernel.first_difference) add_first_difference(*kernel.first_difference, kernel.steps > 1, page);
  add_reach(kernel, page);
  for (const std::string& skipped : sentences_of(kernel.skipped)) page.paragraph(skipped, 0);
}

}  // namespace whydiff
