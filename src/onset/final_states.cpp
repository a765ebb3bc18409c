#include "onset/final_states.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "align/words.h"
#include "core/shell_word.h"
#include "formats/kind.h"

namespace whydiff {
namespace {

/// A position and a velocity. With no headings and no row that agrees, a wider table may be anything.
constexpr std::size_t kMostUnnamedVariables = 6;
/// Chaos moves a state about its attractor, and not this many times further out than any of the reference's.
constexpr double kFarOutside = 100;
/// With fewer rows, any values lie on a line, or are equal, by chance.
constexpr std::size_t kRowsToShowRule = 3;
/// Of a column's size: what printing may add to a rule that holds exactly.
constexpr double kRuleSlack = 1e-4;

template <std::size_t Count>
bool mentions(const std::string& text, const std::array<std::string_view, Count>& words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(align::words_of(lower), [&](std::string_view word) {
    word = word.substr(0, word.find_last_not_of(align::kDigits) + 1);
    if (word.ends_with('s') && std::ranges::count(words, word.substr(0, word.size() - 1)) > 0) return true;
    return std::ranges::count(words, word) > 0;
  });
}

bool names_a_networks_values(const std::string& text) {
  return mentions(text, std::to_array<std::string_view>(
                            {"logit",   "prob",      "probability", "probabilities", "score",      "class",
                             "label",   "layer",     "conv",        "relu",          "softmax",    "matmul",
                             "token",   "embedding", "feature",     "pred",          "prediction", "confidence",
                             "conf",    "box",       "boxes",       "bbox",          "activation", "hidden",
                             "channel", "tensor",    "fc",          "attention",     "neuron",     "accuracy"}));
}

bool rows_sum_to_one(const Variables& table) {
  for (std::size_t row = 0; row < table.columns[0].expected.size(); ++row) {
    double sum = 0;
    for (const Variable& variable : table.columns) sum += variable.expected[row];
    if (!(std::abs(sum - 1) < 1e-3)) return false;
  }
  return true;
}

bool may_be_states(const Variables& table, const Names& paths) {
  const auto is_networks = [](const std::string& path) { return names_a_networks_values(formats::stem_of(path)); };
  if (std::ranges::any_of(paths, is_networks)) return false;
  if (table.has_headings) return std::ranges::none_of(table.columns, names_a_networks_values, &Variable::name);
  if (rows_sum_to_one(table)) return false;
  if (table.columns.size() == 1) return table.agreeing_rows.size() > 1 && table.parted_rows.size() > 1;
  return !table.agreeing_rows.empty() || table.columns.size() <= kMostUnnamedVariables;
}

bool holds_the_same_values(const Variables& table) {
  std::vector<double> expected;
  std::vector<double> got;
  for (const Variable& variable : table.columns) {
    if (!variable.fails) continue;
    for (const std::int64_t row : table.parted_rows) {
      if (std::isnan(variable.expected[row])) continue;
      expected.push_back(variable.expected[row]);
      got.push_back(variable.got[row]);
    }
  }
  std::ranges::sort(expected);
  std::ranges::sort(got);
  return std::ranges::equal(expected, got, [](double a, double b) {
    return a == b || std::abs(a - b) <= kRuleSlack * std::max(std::abs(a), std::abs(b));
  });
}

/// How the target's values follow from the reference's in the rows that part, or "" if they are unrelated.
std::string rule_of(const Variable& variable, const Shape& rows) {
  const auto all = [&](const auto& holds) { return std::ranges::all_of(rows, holds); };
  if (all([&](std::int64_t row) { return variable.got[row] == 0; })) return "is zero";
  const auto is_far = [&](std::int64_t row) { return std::abs(variable.got[row]) > kFarOutside * variable.size; };
  if (variable.expected.size() >= kRowsToShowRule && std::ranges::any_of(rows, is_far))
    return "lies far outside the reference's range";
  if (rows.size() < kRowsToShowRule) return "";
  const auto [low, high] = std::ranges::minmax(rows, {}, [&](std::int64_t row) { return variable.expected[row]; });
  const double gain = (variable.got[high] - variable.got[low]) / (variable.expected[high] - variable.expected[low]);
  const double offset = variable.got[low] - gain * variable.expected[low];
  const double slack =
      kRuleSlack * std::max({variable.size, std::abs(variable.got[low]), std::abs(variable.got[high])});
  if (!all([&](std::int64_t row) {
        return std::abs(gain * variable.expected[row] + offset - variable.got[row]) <= slack;
      }))
    return "";
  if (std::abs(gain) * variable.size <= slack) return fmt::format("is stuck at {:.4g}", offset);
  return std::abs(offset) <= slack ? fmt::format("is the reference's times {:.4g}", gain)
                                   : fmt::format("is the reference's times {:.4g}, plus {:.4g}", gain, offset);
}

/// What shows that the difference is no chaos, or "".
std::string sign_of_defect(const Variables& table) {
  if (holds_the_same_values(table)) return "The target has the same values there, in another order.";
  for (const Variable& variable : table.columns) {
    if (!variable.fails) continue;
    const std::string rule = rule_of(variable, table.parted_rows);
    // A symmetric system may settle on the mirror image of the reference's fixed point.
    if (rule.empty() || (rule.ends_with("times -1") && !table.agreeing_rows.empty())) continue;
    return fmt::format("In those rows, the target's column {} {}.", variable.name, rule);
  }
  return "";
}

bool has_a_row_for_each_step(const Variables& table) {
  const auto is_time = [](const Variable& variable) {
    // In capitals, T is a temperature.
    const bool is_named =
        variable.name != "T" &&
        mentions(variable.name, std::to_array<std::string_view>({"t", "time", "step", "iter", "iteration", "frame"}));
    return is_named && !variable.fails && variable.expected.size() >= kRowsToShowRule &&
           std::ranges::adjacent_find(variable.expected, std::greater_equal()) == variable.expected.end();
  };
  return std::ranges::any_of(table.columns, is_time);
}

}  // namespace

void weigh_chaos(const Variables& table, const std::string& reference_path, const std::string& target_path,
                 Finding& finding) {
  const auto has_non_finite = [](const Variable& variable) { return variable.metrics.non_finite_mismatches > 0; };
  if (table.parted_rows.empty() || std::ranges::any_of(table.columns, has_non_finite)) return;
  if (const std::string sign = sign_of_defect(table); !sign.empty()) return finding.details.push_back(sign);
  if (!may_be_states(table, {reference_path, target_path})) return;
  finding.evidence.push_back({"may_be_chaos", true});
  if (has_a_row_for_each_step(table)) {
    finding.details.emplace_back(
        "If the rows are a simulation's steps, how the difference grows tells chaos from a defect.");
    finding.advice =
        fmt::format("Run `whydiff compare {} {} --time-axis 0`.", shell_word(reference_path), shell_word(target_path));
    return;
  }
  finding.details.emplace_back(
      "If these are a simulation's final states, they alone cannot tell chaos from a defect: in a chaotic system, one "
      "different rounding parts two correct runs this far.");
  finding.advice =
      "Judge single steps with `whydiff kernel CASE.toml --reference opencl:DEVICE --target opencl:DEVICE`; "
      "`whydiff kernel --help` shows a case. Without OpenCL, save every step of both runs, and run "
      "`whydiff compare A.npy B.npy --time-axis 0`.";
}

}  // namespace whydiff
