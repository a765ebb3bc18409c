#pragma once

#include "commands/kernel/bench.h"
#include "commands/kernel/dynamics.h"
#include "commands/kernel/single_steps.h"
#include "core/fact.h"
#include "findings/report.h"

namespace whydiff::kernel {

/// The target's single steps against the reference's.
struct StepChecks {
  StepResults native;
  /// The same between double builds, if the case is in float and both have one.
  std::optional<StepResults> doubled;

  bool is_wrong(std::size_t owner) const { return native.wrong.has(owner) || (doubled && doubled->wrong.has(owner)); }
  /// Whether its sums are too long to have shown a wrong term. In double none is.
  bool could_hide_a_term(std::size_t owner) const { return !doubled && native.order_of(owner).could_hide_a_term; }
  bool any_wrong() const { return native.wrong.any() || (doubled && doubled->wrong.any()); }
};

/// Everything that is measured about a case. What is empty was not, or not yet.
struct Study {
  Layout layout;
  bool is_double = false;
  Row scales;
  Frames reference_run;
  Frames target_run;
  /// For each owner, between those two.
  std::vector<Course> courses;
  /// The reference in the other of float and double.
  std::optional<Recipe> other_precision;

  std::optional<StepChecks> steps;
  /// The same without the target's fast-math options, if it has some and failed.
  std::optional<StepChecks> strict_steps;
  /// The reference against itself without its fast-math options, if only it has some.
  std::optional<StepResults> fast_reference;
  Unwritten unwritten;

  /// For each owner.
  std::vector<Growth> growth;
  /// How rounding alone separates the reference from itself, in float and in double.
  std::vector<Course> in_float;
  std::vector<Course> in_double;
  std::optional<Settling> settling;

  KernelResults results;
  Facts notes;

  bool amplifies(std::size_t owner) const { return !growth.empty() && growth[owner].is_chaotic(); }
};

/// Fills in `steps` to `unwritten`, from the two runs.
void check_steps(Bench& bench, Study& study);

/// For each owner.
std::vector<Cause> verdicts_of(const Study& study, const StepChecks& steps);
/// For each item.
std::vector<KernelItem> rows_of(const Study& study, const StepChecks& steps, const std::vector<Cause>& verdicts);
KernelResults results_of(const Study& study, const StepChecks& steps, const std::vector<KernelItem>& rows);
std::vector<Finding> findings_of(const Bench& bench, const Study& study, const StepChecks& steps,
                                 const std::vector<Cause>& verdicts, const std::vector<KernelItem>& rows);

}  // namespace whydiff::kernel
