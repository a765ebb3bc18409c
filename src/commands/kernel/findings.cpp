// The words for each verdict.

#include <algorithm>

#include "commands/kernel/items.h"
#include "commands/kernel/study.h"
#include "commands/kernel/thresholds.h"
#include "core/ranges.h"
#include "findings/verdict.h"

namespace whydiff::kernel {
namespace {

std::string horizon_text(const Horizon& horizon) {
  return fmt::format("{}{}",
                     horizon.basis == Horizon::Basis::at_least    ? "at least "
                     : horizon.basis == Horizon::Basis::estimated ? "an estimated "
                                                                  : "",
                     counted(horizon.steps, "step"));
}

class Author {
 public:
  Author(const Bench& bench, const Study& study, const StepChecks& steps, const std::vector<KernelItem>& rows)
      : bench_(bench), study_(study), steps_(steps), rows_(rows) {}

  /// `owners` is not empty.
  Finding write(Cause cause, const std::vector<std::size_t>& owners) {
    owners_ = owners;
    finding_ = {cause};
    for (const std::size_t owner : owners) {
      if (owner < rows_.size()) finding_.items.push_back(static_cast<std::int64_t>(owner));
    }
    switch (cause) {
      case Cause::unwritten_output: unwritten(); break;
      case Cause::nondeterministic: nondeterministic(); break;
      case Cause::wrong_result: wrong(); break;
      case Cause::fast_math: fast_math(); break;
      case Cause::chaotic: chaotic(); break;
      case Cause::unmeasured: unexplained(); break;
      default: consistent();
    }
    return finding_;
  }

 private:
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
  void blame(const Faults& target, const Faults& reference) {
    finding_.wrong_side = !touches(reference) ? WrongSide::target
                          : touches(target)   ? WrongSide::both
                                              : WrongSide::reference;
    show(touches(target) ? target : reference);
  }

  void show(const Faults& faults) {
    std::vector<std::int64_t> steps;
    for (const Witness& witness : faults.examples()) {
      const Layout::Result& result = study_.layout.result_at(witness.element);
      if (!std::ranges::binary_search(owners_, study_.layout.owner_of(witness.element))) continue;
      if (finding_.tensor.empty()) finding_.tensor = result.name;
      if (finding_.tensor != result.name) continue;
      finding_.examples.push_back(
          {coordinates_of(witness.element - result.first, result.shape), witness.expected, witness.got});
      steps.push_back(witness.step);
    }
    if (steps.empty()) return;
    finding_.evidence.push_back({"variable", finding_.examples[0].at});
    if (std::ranges::any_of(faults.examples(), &Witness::is_from_control)) {
      finding_.details.emplace_back(
          "These are from inputs that were scrambled or mostly set to zero, where no order of a sum changes that "
          "much.");
    }
    if (study_.results.steps == 1) return;
    finding_.details.push_back(fmt::format("These are from at or near the state before {}.", steps_text(steps)));
    finding_.evidence.push_back({"step", steps[0]});
  }

  void unwritten() {
    blame(study_.unwritten.by_target, study_.unwritten.by_reference);
    finding_.examples.clear();
    finding_.details.clear();
    finding_.summary =
        finding_.wrong_side == WrongSide::both     ? "Each side leaves results unwritten that the other writes."
        : finding_.wrong_side == WrongSide::target ? "The target leaves results unwritten that the reference writes."
                                                   : "The reference leaves results unwritten that the target writes.";
    finding_.details.emplace_back("They keep whatever the buffer held before the launch.");
    finding_.advice = "Check the kernel's bounds test and early returns, and that `global` covers every item.";
  }

  void nondeterministic() {
    blame(steps_.native.unsteady_target, steps_.native.unsteady_reference);
    finding_.summary = "Two launches from one state differ by more than rounding; the first is shown as expected.";
    finding_.advice =
        "Look for a missing barrier or atomic, an update in place that neighbours read, uninitialised memory, or "
        "positions handed out by an atomic counter. `oclgrind --data-races` can locate a race.";
  }

  void add_score(const StepResults& results, const std::string& subject) {
    const double score = largest(results.scores);
    show(results.wrong);
    finding_.summary =
        std::isinf(score)
            ? fmt::format("From the same state, {} gives results that no rounding explains.", subject)
            : fmt::format("From the same state, {} is off by up to {:.3g} times the rounding noise; the limit is {}.",
                          subject, score, results.limit);
    finding_.evidence.push_back({"score", score});
    finding_.evidence.push_back({"limit", results.limit});
  }

  void add_target_score() {
    finding_.wrong_side = WrongSide::target;
    if (touches(steps_.native.wrong) || !steps_.doubled) {
      add_score(steps_.native, "one step of the target");
      if (steps_.doubled && !steps_.doubled->wrong.any()) {
        finding_.details.emplace_back(
            "The double builds agree, so the formulas are the same, but the target loses digits in float.");
      }
    } else {
      add_score(*steps_.doubled, "one step of the target's double build");
      finding_.details.emplace_back(
          "In float this hides below rounding. It is a slightly wrong constant, or a variable that stays a float.");
    }
  }

  void wrong() {
    add_target_score();
    if (study_.strict_steps)
      finding_.details.emplace_back("It is also wrong when built without its fast-math options.");
    if (amplifies()) {
      finding_.details.emplace_back("The problem is chaotic too, but chaos cannot make a single step wrong.");
    }
    const KernelCase& kernel_case = bench_.kernel_case();
    finding_.advice =
        kernel_case.reference.path != kernel_case.target.path
            ? fmt::format("Compare the constants, intermediate types and bounds of loops in {} with those in {}.",
                          kernel_case.target.path, kernel_case.reference.path)
            : "Check what the target's options and arguments change, and look for native_ or half_ functions and "
              "undefined behaviour. If there is none, report it to the driver's maintainers.";
  }

  void fast_math() {
    const bool is_target = std::ranges::any_of(owners_, [&](std::size_t owner) { return steps_.is_wrong(owner); });
    if (is_target || !study_.fast_reference) {
      add_target_score();
    } else {
      finding_.wrong_side = WrongSide::reference;
      add_score(*study_.fast_reference, "one step of the reference");
    }
    Names options = bench_.recipe(is_target ? WrongSide::target : WrongSide::reference).options();
    std::erase_if(options,
                  [](const std::string& option) { return !is_fast_math(option) && !flushes_denormals(option); });
    finding_.confirmed = true;
    finding_.details.push_back(
        fmt::format("Confirmed: from the same states, its steps are that far off with {}, and right without.",
                    joined(options, " ")));
    finding_.evidence.push_back({"options", options});
    finding_.advice = fmt::format("Build without {}, unless this loss is acceptable.", joined(options, " "));
  }

  std::vector<std::int64_t> parting_steps() const {
    std::vector<std::int64_t> steps;
    for (const std::size_t owner : owners_) {
      if (const auto step = study_.courses[owner].parting) steps.push_back(*step);
    }
    return steps;
  }

  void add_shortest_horizons() {
    Names parts;
    for (const auto& [member, name] :
         {std::pair(&KernelItem::float_horizon, "float"), {&KernelItem::double_horizon, "double"}}) {
      std::optional<Horizon> shortest;
      for (const std::int64_t item : finding_.items) {
        const std::optional<Horizon>& own = rows_[item].*member;
        if (own && (!shortest || own->steps < shortest->steps)) shortest = own;
      }
      if (shortest) parts.push_back(fmt::format("{} in {}", horizon_text(*shortest), name));
    }
    if (!parts.empty())
      finding_.details.push_back(fmt::format("All of them keep three digits for {}.", joined(parts, " and for ")));
  }

  void chaotic() {
    const std::vector<std::int64_t> parting = parting_steps();
    finding_.evidence.push_back({"parting_step", std::ranges::min(parting)});
    finding_.advice = "Compare statistics or short stretches, not final states. Neither side is the more accurate one.";
    if (largest(steps_.native.smallest_defects) > kBlindDefect) {
      finding_.summary =
          "The kernel amplifies rounding within one launch: the reference is as far from itself, given a tiny nudge.";
      finding_.details.emplace_back("A defect that touches only these items would not have been seen.");
      finding_.advice =
          "If the kernel has a time loop, let it make one step and give `steps` in the case, so that each is judged.";
      return;
    }
    finding_.summary =
        fmt::format("Every step that was judged is right, and {}: the runs part at {}.",
                    amplifies() ? "the problem amplifies rounding" : "rounding tips a branch", steps_text(parting));
    add_order();
    add_shortest_horizons();
    if (!study_.settling) return;
    std::vector<std::int64_t> transient = finding_.items;
    std::erase_if(transient, [&](std::int64_t item) { return !study_.settling->is_transient(item); });
    if (transient.empty()) return;
    finding_.evidence.push_back({"transient_items", transient});
    finding_.details.push_back(
        fmt::format("The chaos of {} is transient: perturbed runs settle on different fixed points within {}.",
                    ranges_text("item", transient), counted(study_.settling->steps(), "step")));
  }

  void lack(Gap gap, std::string summary, std::string advice) {
    Finding finding = unmeasured_finding(gap, "", std::move(summary), std::move(advice));
    finding.items = std::move(finding_.items);
    finding_ = std::move(finding);
  }

  void unexplained() {
    if (std::ranges::any_of(owners_, [&](std::size_t owner) { return steps_.could_hide_a_term(owner); })) {
      lack(Gap::experiment,
           "The sides differ no more than two orders of a sum can, but the sums are so long that a wrong term would "
           "look the same.",
           "Use REAL for every float, on a device with double precision, or give the case fewer terms.");
    } else if (!steps_.native.has_numbers || parting_steps().empty()) {
      lack(Gap::inputs,
           fmt::format("The reference {}, so there is nothing to judge.",
                       steps_.native.has_numbers ? "writes no result" : "gives only NaN and Inf"),
           "Check the start, the inputs and the order of the arguments.");
    } else {
      lack(Gap::experiment,
           fmt::format("The runs part at {}, which neither a wrong step nor the reference's own rounding explains.",
                       steps_text(parting_steps())),
           "Suspect a bias too small for one step to show, or a rare state. Use REAL throughout, and fewer items or "
           "steps.");
    }
  }

  void add_order() {
    double terms = 0;
    for (const std::size_t owner : owners_) terms = std::max(terms, steps_.native.order_of(owner).terms);
    if (terms == 0) return;
    finding_.evidence.push_back({"sum_terms", static_cast<std::int64_t>(terms)});
    finding_.details.push_back(fmt::format(
        "The target rounds more than the reference, but no more than another order does in a sum of roughly {}.{}",
        counted(static_cast<std::int64_t>(terms), "value"), steps_.doubled ? " The double builds agree." : ""));
  }

  void consistent() {
    const double separation = std::ranges::max(study_.courses, {}, &Course::largest).largest;
    finding_.evidence.push_back({"largest_separation", separation});
    finding_.evidence.push_back({"score", largest(steps_.native.scores)});
    finding_.summary =
        separation == 0
            ? "Single steps agree within rounding, and the results are equal."
            : fmt::format("Single steps agree within rounding, and the results differ by at most {:.2g} of their size.",
                          separation);
    add_order();
    if (separation >= kParted) {
      finding_.details.emplace_back(
          study_.results.steps == 1
              ? "That much comes from cancellation, or a branch at its boundary."
              : "That much is drift: rounding alone moves the reference about as far from itself.");
    }
    std::vector<std::int64_t> sensitive = finding_.items;
    std::erase_if(sensitive, [&](std::int64_t item) { return !study_.amplifies(item); });
    if (!sensitive.empty()) {
      finding_.details.push_back(
          fmt::format("The problem does amplify rounding in {}, so another device or a longer run may differ.",
                      ranges_text("item", sensitive)));
    }
    finding_.advice =
        "If the application still differs, look at its host code and its other kernels. A defect that both sides share "
        "is invisible here.";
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
  Author author(bench, study, steps, rows);
  std::vector<Finding> findings;
  for (const Cause cause : {Cause::unwritten_output, Cause::nondeterministic, Cause::wrong_result, Cause::fast_math,
                            Cause::unmeasured, Cause::chaotic, Cause::consistent}) {
    std::vector<std::size_t> owners;
    for (std::size_t owner = 0; owner < verdicts.size(); ++owner) {
      if (verdicts[owner] == cause) owners.push_back(owner);
    }
    if (!owners.empty() && (cause != Cause::consistent || findings.empty()))
      findings.push_back(author.write(cause, owners));
  }
  return findings;
}

Facts remarks_on(const Study& study, const StepChecks& steps) {
  Facts remarks;
  if (study.unwritten.by_both > 0) {
    remarks.push_back(fmt::format("Neither side writes {} of the {} results.", with_commas(study.unwritten.by_both),
                                  with_commas(study.layout.size)));
  }
  const Row last = study.reference_run.row(study.reference_run.size() - 1);
  if (const auto count = std::ranges::count_if(last, [](double value) { return !std::isfinite(value); }); count > 0) {
    remarks.push_back(fmt::format("The reference ends with NaN or Inf in {}.", counted(count, "result")));
  }
  if (steps.native.flips > 0 && !steps.any_wrong()) {
    remarks.push_back(
        fmt::format("Excused {} at a branch's boundary, where a nudge of a few ulps moves the reference as far.",
                    counted(steps.native.flips, "difference")));
  }
  return remarks;
}

}  // namespace whydiff::kernel
