#include "onset/final_states.h"

#include <algorithm>
#include <cmath>

#include "align/name_hints.h"
#include "formats/kind.h"

namespace whydiff {
namespace {

using align::names_a_networks_values;
using onset_facts::NoChaos;
using Pattern = NoChaos::Pattern;

/// A position and a velocity. With no headings and no row that agrees, a wider table may be anything.
constexpr std::size_t kMostUnnamedVariables = 6;
/// Chaos moves a state about its attractor, and not this many times further out than any of the reference's.
constexpr double kFarOutside = 100;
/// With fewer rows, any values lie on a line, or are equal, by chance.
constexpr std::size_t kRowsToShowRule = 3;
/// Of a column's size: what printing may add to a rule that holds exactly.
constexpr double kRuleSlack = 1e-4;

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

/// How the target's values follow from the reference's in the rows that part, unless they are unrelated.
std::optional<NoChaos> rule_of(const Variable& variable, const Shape& rows) {
  const auto all = [&](const auto& holds) { return std::ranges::all_of(rows, holds); };
  if (all([&](std::int64_t row) { return variable.got[row] == 0; })) return NoChaos{Pattern::zero, variable.name};
  const auto is_far = [&](std::int64_t row) { return std::abs(variable.got[row]) > kFarOutside * variable.size; };
  if (variable.expected.size() >= kRowsToShowRule && std::ranges::any_of(rows, is_far))
    return NoChaos{Pattern::far_outside, variable.name};
  if (rows.size() < kRowsToShowRule) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(rows, {}, [&](std::int64_t row) { return variable.expected[row]; });
  const double gain = (variable.got[high] - variable.got[low]) / (variable.expected[high] - variable.expected[low]);
  const double offset = variable.got[low] - gain * variable.expected[low];
  const double slack =
      kRuleSlack * std::max({variable.size, std::abs(variable.got[low]), std::abs(variable.got[high])});
  if (!all([&](std::int64_t row) {
        return std::abs(gain * variable.expected[row] + offset - variable.got[row]) <= slack;
      }))
    return std::nullopt;
  if (std::abs(gain) * variable.size <= slack) return NoChaos{Pattern::stuck, variable.name, 0, offset};
  return NoChaos{Pattern::linear, variable.name, gain, std::abs(offset) <= slack ? 0 : offset};
}

std::optional<NoChaos> sign_of_defect(const Variables& table) {
  if (holds_the_same_values(table)) return NoChaos{Pattern::reordered};
  for (const Variable& variable : table.columns) {
    std::optional<NoChaos> rule = variable.fails ? rule_of(variable, table.parted_rows) : std::nullopt;
    if (!rule) continue;
    // A symmetric system may settle on the mirror image of the reference's fixed point.
    const bool is_mirrored = std::abs(rule->gain + 1) <= kRuleSlack && rule->offset == 0;
    if (!is_mirrored || table.agreeing_rows.empty()) return rule;
  }
  return std::nullopt;
}

bool has_a_row_for_each_step(const Variables& table) {
  const auto is_time = [](const Variable& variable) {
    return align::names_time(variable.name) && !variable.fails && variable.expected.size() >= kRowsToShowRule &&
           std::ranges::adjacent_find(variable.expected, std::greater_equal()) == variable.expected.end();
  };
  return std::ranges::any_of(table.columns, is_time);
}

}  // namespace

std::optional<OnsetFact> weigh_chaos(const Variables& table, const std::string& reference_path,
                                     const std::string& target_path) {
  const auto has_non_finite = [](const Variable& variable) { return variable.metrics.non_finite_mismatches > 0; };
  if (table.parted_rows.empty() || std::ranges::any_of(table.columns, has_non_finite)) return std::nullopt;
  if (const std::optional<NoChaos> sign = sign_of_defect(table)) return *sign;
  if (!may_be_states(table, {reference_path, target_path})) return std::nullopt;
  return onset_facts::MayBeChaos{has_a_row_for_each_step(table), reference_path, target_path};
}

}  // namespace whydiff
