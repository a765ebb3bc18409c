// From measurements to a verdict and a row for each item.

#include <algorithm>

#include "commands/kernel/items.h"
#include "commands/kernel/study.h"
#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// Double has this many more bits than float for a difference to grow through.
constexpr double kExtraBits = 29;

std::optional<Cause> fault_of(const Study& study, const StepChecks& steps, std::size_t owner) {
  if (study.unwritten.by_target.has(owner) || study.unwritten.by_reference.has(owner)) return Cause::unwritten_output;
  if (steps.native.unsteady_target.has(owner) || steps.native.unsteady_reference.has(owner))
    return Cause::nondeterministic;
  if (steps.is_wrong(owner)) {
    // Steps that vary between launches, or whose sums could hide a term, are not counted as wrong, but are no cure.
    const std::optional<StepChecks>& strict = study.strict_steps;
    const bool is_cured = strict && !strict->is_wrong(owner) && !strict->native.unsteady_target.has(owner) &&
                          !strict->could_hide_a_term(owner);
    return is_cured ? Cause::fast_math : Cause::wrong_result;
  }
  if (study.fast_reference && study.fast_reference->wrong.has(owner)) return Cause::fast_math;
  if (steps.could_hide_a_term(owner)) return Cause::unmeasured;
  return std::nullopt;
}

/// How far rounding alone separates the reference from itself.
struct Rivalry {
  double largest = 0;
  bool has_leap = false;

  explicit Rivalry(const std::vector<Course>& courses) {
    for (const Course& course : courses) {
      largest = std::max(largest, course.largest);
      has_leap = has_leap || course.is_sudden;
    }
  }
};

/// For an owner whose steps are right, but whose runs have parted.
Cause parted_verdict(const Study& study, const StepChecks& steps, const Rivalry& rivalry, std::size_t owner) {
  const Course& course = study.courses[owner];
  if (study.results.steps == 1 && steps.native.order_of(owner).terms > 0) return Cause::consistent;
  const bool is_blind = steps.native.smallest_defects[owner] > kBlindDefect;
  if (is_blind || study.amplifies(owner)) return Cause::chaotic;
  if (study.results.steps == 1) return Cause::consistent;
  // Which items meet a branch at its boundary is chance, so any item of the reference's variants may vouch.
  const bool is_matched = kRivalMargin * rivalry.largest >= std::min(course.largest, 1.0);
  const bool is_audited = study.results.audited_steps == study.results.steps;
  if (course.is_sudden || rivalry.has_leap) return is_matched || is_audited ? Cause::chaotic : Cause::unmeasured;
  return is_matched ? Cause::consistent : Cause::unmeasured;
}

std::optional<Horizon> horizon_of(const std::vector<Course>& courses, std::size_t item, std::int64_t steps) {
  if (courses.empty()) return std::nullopt;
  const std::optional<std::int64_t> parting = courses[item].parting;
  return Horizon{parting.value_or(steps), parting ? Horizon::Basis::measured : Horizon::Basis::at_least};
}

void add_horizons(const Study& study, bool may_inherit_fault, KernelItem& row) {
  const std::int64_t steps = study.results.steps;
  row.float_horizon = horizon_of(study.in_float, row.item, steps);
  row.double_horizon = horizon_of(study.in_double, row.item, steps);
  // The two sides are one more pair that only rounding separates.
  std::optional<Horizon>& own = study.is_double ? row.double_horizon : row.float_horizon;
  if (own && row.parting_step && verdict_of(row.verdict) == Verdict::pass && !may_inherit_fault &&
      *row.parting_step <= own->steps) {
    own = Horizon{*row.parting_step};
  }
  const Growth& growth = study.growth[row.item];
  if (!(growth.exponent > 0) || !growth.is_chaotic()) return;
  // A start that is a few ulps off can be rounded back onto the run, and then never parts from it.
  const double unit_roundoff = format_of(study.is_double ? DType::f64 : DType::f32).unit_roundoff;
  const double expected = std::log(kParted / unit_roundoff) / growth.exponent;
  if (own && own->basis == Horizon::Basis::at_least && 2 * expected < steps) {
    own = {std::llround(expected), Horizon::Basis::estimated};
  }
  const auto extra = static_cast<std::int64_t>(std::min(kExtraBits * std::log(2.0) / growth.exponent, 1e15));
  const auto is_reached = [](const auto& horizon) { return horizon && horizon->basis != Horizon::Basis::at_least; };
  if (row.float_horizon && is_reached(row.float_horizon) && !is_reached(row.double_horizon)) {
    row.double_horizon = {row.float_horizon->steps + extra, Horizon::Basis::estimated};
  } else if (!row.float_horizon && row.double_horizon && is_reached(row.double_horizon)) {
    row.float_horizon = {std::max<std::int64_t>(row.double_horizon->steps - extra, 1), Horizon::Basis::estimated};
  }
}

std::optional<double> if_number(double value) { return std::isnan(value) ? std::nullopt : std::optional(value); }

std::optional<double> typical_defect(const StepResults& results) {
  Row defects = results.smallest_defects;
  std::erase_if(defects, [](double value) { return std::isnan(value); });
  return if_number(median(defects));
}

}  // namespace

std::vector<Cause> verdicts_of(const Study& study, const StepChecks& steps) {
  const Rivalry rivalry(study.is_double ? study.in_double : study.in_float);
  const bool writes_nothing = study.unwritten.by_both == static_cast<std::int64_t>(study.layout.size);
  const Cause otherwise = steps.native.has_numbers && !writes_nothing ? Cause::consistent : Cause::unmeasured;
  std::vector<Cause> verdicts;
  verdicts.reserve(study.layout.owners());
  for (std::size_t owner = 0; owner < study.layout.owners(); ++owner) {
    verdicts.push_back(fault_of(study, steps, owner).value_or(otherwise));
  }
  const bool has_fault = std::ranges::count(verdicts, Cause::consistent) != std::ssize(verdicts);
  for (std::size_t owner = 0; owner < verdicts.size(); ++owner) {
    if (verdicts[owner] != Cause::consistent || !study.courses[owner].parting) continue;
    const bool is_shared = owner == study.layout.items;
    // Where another item's fault can spread, parting is no news.
    if (has_fault && (is_shared || study.results.coupled.value_or(true))) continue;
    const bool follows_chaos = is_shared && std::ranges::count(verdicts, Cause::chaotic) > 0;
    verdicts[owner] = follows_chaos ? Cause::chaotic : parted_verdict(study, steps, rivalry, owner);
  }
  return verdicts;
}

std::vector<KernelItem> rows_of(const Study& study, const StepChecks& steps, const std::vector<Cause>& verdicts) {
  const auto fails = [](Cause verdict) { return verdict_of(verdict) == Verdict::fail; };
  const bool fault_spreads = study.results.coupled.value_or(true) && std::ranges::any_of(verdicts, fails);
  std::vector<KernelItem> rows;
  for (std::size_t item = 0; item < study.layout.items; ++item) {
    const Course& course = study.courses[item];
    KernelItem& row = rows.emplace_back(KernelItem{static_cast<std::int64_t>(item), "", verdicts[item], course.largest,
                                                   course.last, course.first_difference, course.parting});
    row.score = steps.native.scores[item];
    if (steps.doubled) row.double_score = steps.doubled->scores[item];
    row.smallest_defect = if_number(steps.native.smallest_defects[item]);
    if (study.growth.empty()) continue;
    row.lyapunov_exponent = if_number(study.growth[item].exponent);
    add_horizons(study, fault_spreads, row);
    if (study.settling && row.verdict == Cause::chaotic) row.transient = study.settling->is_transient(item);
  }
  return rows;
}

KernelResults results_of(const Study& study, const StepChecks& steps, const std::vector<KernelItem>& rows) {
  KernelResults results = study.results;
  results.item_count = std::ssize(rows);
  results.parting_separation = kParted;
  for (const std::size_t item : notable_items(rows, kMostItems)) results.items.push_back(rows[item]);
  if (results.steps > 1) {
    results.curves = separation_curves(study.layout, study.scales, study.reference_run, study.target_run,
                                       notable_items(rows, kMostCurves));
  }
  results.smallest_defect = typical_defect(steps.native);
  if (steps.doubled) results.smallest_double_defect = typical_defect(*steps.doubled);
  return results;
}

}  // namespace whydiff::kernel
