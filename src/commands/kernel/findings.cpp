// A finding for each verdict, from what was measured of its items.

#include <algorithm>

#include "commands/kernel/items.h"
#include "commands/kernel/study.h"
#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

using namespace kernel_facts;

/// The finding for the owners that share a verdict.
class FindingBuilder {
 public:
  /// `owners` is not empty.
  FindingBuilder(const Bench& bench, const Study& study, const StepChecks& steps, const std::vector<KernelItem>& rows,
                 std::vector<std::size_t> owners)
      : bench_(bench), study_(study), steps_(steps), rows_(rows), owners_(std::move(owners)) {}

  Finding build(Cause cause) {
    finding_.cause = cause;
    for (const std::size_t owner : owners_) {
      if (owner < rows_.size()) finding_.items.push_back(static_cast<std::int64_t>(owner));
    }
    finding_.facts.emplace_back(fact_for(cause));
    return finding_;
  }

 private:
  KernelFact fact_for(Cause cause) {
    switch (cause) {
      case Cause::unwritten_output: return unwritten();
      case Cause::nondeterministic:
        return UnequalRepeats{blame(steps_.native.unsteady_target, steps_.native.unsteady_reference)};
      case Cause::wrong_result: return wrong();
      case Cause::fast_math: return fast_math();
      case Cause::chaotic: return chaotic();
      case Cause::unmeasured: return unexplained();
      default: return consistent();
    }
  }

  bool touches(const Faults& faults) const {
    return std::ranges::any_of(owners_, [&](std::size_t owner) { return faults.has(owner); });
  }

  bool amplifies() const {
    return std::ranges::any_of(owners_, [&](std::size_t owner) { return study_.amplifies(owner); });
  }

  double largest(const Row& of_owners) const {
    double most = 0;
    for (const std::size_t owner : owners_) most = std::max(most, of_owners[owner]);
    return most;
  }

  /// Sets the side from where the faults are, and shows theirs.
  std::optional<ExampleOrigin> blame(const Faults& target, const Faults& reference) {
    finding_.wrong_side = !touches(reference) ? WrongSide::target
                          : touches(target)   ? WrongSide::both
                                              : WrongSide::reference;
    return show(touches(target) ? target : reference);
  }

  /// Sets the tensor and the examples.
  std::optional<ExampleOrigin> show(const Faults& faults) {
    std::vector<std::int64_t> steps;
    for (const Witness& witness : faults.examples()) {
      const Layout::Result& result = study_.layout.result_at(witness.element);
      if (!std::ranges::binary_search(owners_, study_.layout.owner_of(witness.element))) continue;
      if (finding_.tensor.empty()) finding_.tensor = result.name;
      if (finding_.tensor != result.name) continue;
      finding_.examples.push_back(
          {coordinates_of(witness.element - result.first, result.shape), witness.expected, witness.got});
      if (study_.results.steps > 1) steps.push_back(witness.step);
    }
    if (finding_.examples.empty()) return std::nullopt;
    return ExampleOrigin{finding_.examples[0].at, steps,
                         std::ranges::any_of(faults.examples(), &Witness::is_from_control)};
  }

  UnwrittenResults unwritten() {
    UnwrittenResults fact{blame(study_.unwritten.by_target, study_.unwritten.by_reference)};
    finding_.examples.clear();
    return fact;
  }

  StepError error_of(WrongSide side, const StepResults& results, StepError::Shows shows) {
    finding_.wrong_side = side;
    return {largest(results.scores), results.limit, shows, show(results.wrong)};
  }

  StepError target_error() {
    using Shows = StepError::Shows;
    if (steps_.doubled && !touches(steps_.native.wrong))
      return error_of(WrongSide::target, *steps_.doubled, Shows::only_in_double);
    const bool doubles_agree = steps_.doubled && !steps_.doubled->wrong.any();
    return error_of(WrongSide::target, steps_.native, doubles_agree ? Shows::only_in_float : Shows::as_built);
  }

  WrongStep wrong() {
    const KernelCase& kernel_case = bench_.kernel_case();
    return {target_error(), study_.strict_steps.has_value(), amplifies(), kernel_case.reference.path,
            kernel_case.target.path};
  }

  FastMathLoss fast_math() {
    const bool is_target = std::ranges::any_of(owners_, [&](std::size_t owner) { return steps_.is_wrong(owner); });
    Names options = bench_.recipe(is_target ? WrongSide::target : WrongSide::reference).options();
    std::erase_if(options,
                  [](const std::string& option) { return !is_fast_math(option) && !flushes_denormals(option); });
    finding_.confirmed = true;
    if (is_target || !study_.fast_reference) return {target_error(), options};
    return {error_of(WrongSide::reference, *study_.fast_reference, StepError::Shows::as_built), options};
  }

  std::vector<std::int64_t> parting_steps() const {
    std::vector<std::int64_t> steps;
    for (const std::size_t owner : owners_) {
      if (const auto step = study_.courses[owner].parting) steps.push_back(*step);
    }
    return steps;
  }

  std::optional<Horizon> shortest(std::optional<Horizon> KernelItem::*horizon) const {
    std::optional<Horizon> found;
    for (const std::int64_t item : finding_.items) {
      const std::optional<Horizon>& own = rows_[item].*horizon;
      if (own && (!found || own->steps < found->steps)) found = own;
    }
    return found;
  }

  std::optional<ReorderedSum> reordered_sum() const {
    double terms = 0;
    for (const std::size_t owner : owners_) terms = std::max(terms, steps_.native.order_of(owner).terms);
    if (terms == 0) return std::nullopt;
    return ReorderedSum{static_cast<std::int64_t>(terms), steps_.doubled.has_value()};
  }

  KernelFact chaotic() const {
    const StepRange parting = range_of_steps(parting_steps());
    if (largest(steps_.native.smallest_defects) > kBlindDefect) return ChaoticLaunch{parting.first};
    Chaos chaos{parting, amplifies(), reordered_sum(), shortest(&KernelItem::float_horizon),
                shortest(&KernelItem::double_horizon)};
    if (study_.settling) {
      chaos.transient_items = finding_.items;
      std::erase_if(chaos.transient_items, [&](std::int64_t item) { return !study_.settling->is_transient(item); });
      chaos.settling_steps = study_.settling->steps();
    }
    return chaos;
  }

  KernelFact unexplained() {
    finding_.gap = Gap::experiment;
    if (std::ranges::any_of(owners_, [&](std::size_t owner) { return steps_.could_hide_a_term(owner); }))
      return SumsTooLong{};
    if (steps_.native.has_numbers && !parting_steps().empty())
      return UnexplainedParting{range_of_steps(parting_steps())};
    finding_.gap = Gap::inputs;
    return NothingToJudge{!steps_.native.has_numbers};
  }

  WithinRounding consistent() const {
    using Separation = WithinRounding::Separation;
    const double separation = std::ranges::max(study_.courses, {}, &Course::largest).largest;
    WithinRounding fact{separation, largest(steps_.native.scores), Separation::small, reordered_sum(), finding_.items};
    if (separation >= kParted)
      fact.separation = study_.results.steps == 1 ? Separation::cancellation : Separation::drift;
    std::erase_if(fact.sensitive_items, [&](std::int64_t item) { return !study_.amplifies(item); });
    return fact;
  }

  const Bench& bench_;
  const Study& study_;
  const StepChecks& steps_;
  const std::vector<KernelItem>& rows_;
  std::vector<std::size_t> owners_;
  Finding finding_;
};

}  // namespace

std::vector<Finding> findings_of(const Bench& bench, const Study& study, const StepChecks& steps,
                                 const std::vector<Cause>& verdicts, const std::vector<KernelItem>& rows) {
  std::vector<Finding> findings;
  for (const Cause cause : {Cause::unwritten_output, Cause::nondeterministic, Cause::wrong_result, Cause::fast_math,
                            Cause::unmeasured, Cause::chaotic, Cause::consistent}) {
    std::vector<std::size_t> owners;
    for (std::size_t owner = 0; owner < verdicts.size(); ++owner) {
      if (verdicts[owner] == cause) owners.push_back(owner);
    }
    if (!owners.empty() && (cause != Cause::consistent || findings.empty()))
      findings.push_back(FindingBuilder(bench, study, steps, rows, owners).build(cause));
  }
  return findings;
}

}  // namespace whydiff::kernel
