#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/ranges.h"
#include "render/wording/onset/words.h"

namespace whydiff::onset_facts {
namespace {

/// A long table's evidence lists this many rows of each kind.
constexpr std::ptrdiff_t kMostListedRows = 4096;

std::string columns_text(const Names& names) {
  return fmt::format("column{} {}", names.size() == 1 ? "" : "s", listed(names));
}

/// "rows 0-3 (R from 0.1 to 16.7)".
std::string rows_text(const ColumnsDiffer::Rows& some) {
  std::string ranges = ranges_text("row", some.rows);
  if (some.key.empty()) return ranges;
  if (some.rows.size() == 1) return fmt::format("{} ({} = {:.4g})", ranges, some.key, some.first);
  return fmt::format("{} ({} from {:.4g} to {:.4g})", ranges, some.key, some.first, some.last);
}

Shape first_of(const Shape& rows) { return {rows.begin(), rows.begin() + std::min(std::ssize(rows), kMostListedRows)}; }

std::string pattern_text(const NoChaos& fact) {
  if (fact.pattern == NoChaos::Pattern::zero) return "is zero";
  if (fact.pattern == NoChaos::Pattern::far_outside) return "lies far outside the reference's range";
  if (fact.pattern == NoChaos::Pattern::stuck) return fmt::format("is stuck at {:.4g}", fact.offset);
  return fmt::format("is the reference's times {:.4g}{}", fact.gain,
                     fact.offset == 0 ? "" : fmt::format(", plus {:.4g}", fact.offset));
}

}  // namespace

void word(const ColumnsDiffer& fact, const Finding& /*finding*/, Wording& wording) {
  wording.evidence.insert(wording.evidence.end(), {{"columns", fact.columns},
                                                   {"agreeing_rows", first_of(fact.agreeing.rows)},
                                                   {"parted_rows", first_of(fact.parted.rows)}});
  const std::string columns = columns_text(fact.columns);
  if (!fact.is_main) {
    wording.details.push_back(fmt::format("The difference is in {}.", columns));
    return;
  }
  wording.summary = fact.parted.rows.empty()
                        ? fmt::format("The tables differ in {}.", columns)
                        : fmt::format("The tables differ in {}, in {}.", rows_text(fact.parted), columns);
  wording.details.clear();
  if (!fact.agreeing.rows.empty() && !fact.parted.rows.empty()) {
    wording.details.push_back(
        fmt::format("They agree in {}{}. Rows count from 0.", rows_text(fact.agreeing),
                    fact.agreement == 0 ? "" : fmt::format(", to {:.1g} of each column's size", fact.agreement)));
  }
  wording.advice = "Save what goes into those values on both sides, and compare that, to find where they first differ.";
}

void word(const NoiseColumns& fact, const Finding& /*finding*/, Wording& wording) {
  if (!fact.may_be_quantities) {
    wording.summary = fmt::format(
        "Taken for noise, as the differences are no more than the rounding of larger values or of printing: {}.",
        columns_text(fact.columns));
    return;
  }
  wording.summary = fmt::format(
      "The values in {} are unrelated on the two sides, but small enough to be the rounding of larger ones.",
      columns_text(fact.columns));
  wording.evidence.push_back({"columns", fact.columns});
  wording.advice = "If they are only noise, give --atol of their size. If they are a quantity, the target is wrong.";
}

void word(const NoChaos& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fact.pattern == NoChaos::Pattern::reordered
          ? "The target has the same values there, in another order."
          : fmt::format("In those rows, the target's column {} {}.", fact.column, pattern_text(fact)));
  constexpr std::array kNames{"reordered", "zero", "far-outside", "stuck", "linear"};
  Evidence evidence{{"kind", std::string(kNames.at(static_cast<std::size_t>(fact.pattern)))}};
  if (!fact.column.empty()) evidence.push_back({"column", fact.column});
  if (fact.pattern >= NoChaos::Pattern::stuck)
    evidence.insert(evidence.end(), {{"gain", fact.gain}, {"offset", fact.offset}});
  wording.evidence.push_back({"defects", std::vector<Evidence>{evidence}});
}

void word(const MayBeChaos& fact, const Finding& /*finding*/, Wording& wording) {
  wording.evidence.push_back({"may_be_chaos", true});
  if (fact.rows_are_steps) {
    wording.details.emplace_back(
        "If the rows are a simulation's steps, how the difference grows tells chaos from a defect.");
    wording.advice = "Compare them as trajectories, with --time-axis.";
    return;
  }
  wording.details.emplace_back(
      "If these are a simulation's final states, they alone cannot tell chaos from a defect: in a chaotic system, one "
      "different rounding drives two correct runs this far apart.");
  wording.advice =
      "Save every step of both runs, and compare those with --time-axis. For an OpenCL kernel, `whydiff kernel` checks "
      "single steps; `whydiff kernel --help` shows how.";
}

}  // namespace whydiff::onset_facts
