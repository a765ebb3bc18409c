#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/ranges.h"
#include "render/wording/kernel/steps.h"
#include "render/wording/kernel/words.h"

namespace whydiff::kernel_facts {
namespace {

void add_place(const std::optional<ExampleOrigin>& origin, Wording& wording) {
  if (!origin) return;
  wording.evidence.push_back({"variable", origin->variable});
  if (!origin->steps.empty()) wording.evidence.push_back({"step", origin->steps[0]});
}

void add_origin(const std::optional<ExampleOrigin>& origin, Wording& wording) {
  if (!origin) return;
  add_place(origin, wording);
  if (origin->is_from_control) {
    wording.details.emplace_back(
        "These are from inputs that were scrambled or mostly set to zero, so the order of a sum does not explain "
        "them.");
  }
  if (origin->steps.empty()) return;
  const auto [first, last] = std::ranges::minmax(origin->steps);
  wording.details.push_back(fmt::format("These examples come from {} of the run.", steps_text({first, last})));
}

void add_error(const StepError& error, const Finding& finding, Wording& wording) {
  using Shows = StepError::Shows;
  const char* side = finding.wrong_side == WrongSide::reference ? "reference"
                     : error.shows == Shows::only_in_double     ? "target's double build"
                                                                : "target";
  wording.summary =
      std::isinf(error.score)
          ? fmt::format("From the same state, one step of the {} gives results that no rounding explains.", side)
          : fmt::format(
                "From the same state, one step of the {} is off by up to {:.3g} times normal rounding; the limit is "
                "{}.",
                side, error.score, error.limit);
  add_origin(error.origin, wording);
  wording.evidence.push_back({"score", error.score});
  wording.evidence.push_back({"limit", error.limit});
  if (error.shows == Shows::only_in_float) {
    wording.details.emplace_back(
        "The double builds agree, so the formulas are the same, but the target loses digits in float.");
  } else if (error.shows == Shows::only_in_double) {
    wording.details.emplace_back(
        "In float, rounding hides this. Suspect a slightly wrong constant, or a variable that stays a float.");
  }
}

void add_sum(const std::optional<ReorderedSum>& sum, Wording& wording) {
  if (!sum) return;
  wording.evidence.push_back({"sum_terms", sum->terms});
  wording.details.push_back(fmt::format(
      "The target has more rounding error than the reference, but adding roughly {} in another order explains that.{}",
      counted(sum->terms, "value"), sum->doubles_agree ? " The double builds agree." : ""));
}

std::string horizon_text(const Horizon& horizon) {
  return (horizon.basis == Horizon::Basis::at_least    ? "at least "
          : horizon.basis == Horizon::Basis::estimated ? "an estimated "
                                                       : "") +
         counted(horizon.steps, "step");
}

}  // namespace

void word(const UnwrittenResults& fact, const Finding& finding, Wording& wording) {
  wording.summary = finding.wrong_side == WrongSide::both ? "Each side leaves results unwritten that the other writes."
                    : finding.wrong_side == WrongSide::target
                        ? "The target leaves results unwritten that the reference writes."
                        : "The reference leaves results unwritten that the target writes.";
  add_place(fact.origin, wording);
  wording.details.emplace_back("They keep whatever the buffer held before the launch.");
  wording.advice = "Check the kernel's bounds test and early returns, and that `global` covers every item.";
}

void word(const UnequalRepeats& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "Two launches from one state differ by more than rounding; the first is shown as expected.";
  add_origin(fact.origin, wording);
  wording.advice =
      "Look for a missing barrier or atomic, an update in place that neighbours read, uninitialised memory, or "
      "positions handed out by an atomic counter. `oclgrind --data-races` can locate a race.";
}

void word(const WrongStep& fact, const Finding& finding, Wording& wording) {
  add_error(fact.error, finding, wording);
  if (fact.is_wrong_without_fast_math)
    wording.details.emplace_back("It is also wrong when built without its fast-math options.");
  if (fact.is_chaotic)
    wording.details.emplace_back("The system is chaotic too, but chaos cannot make a single step wrong.");
  wording.advice =
      fact.reference_source != fact.target_source
          ? fmt::format("Compare the constants, intermediate types and bounds of loops in {} with those in {}.",
                        fact.target_source, fact.reference_source)
          : "Check what the target's options and arguments change, and look for native_ or half_ functions and "
            "undefined behaviour. If there is none, report it to the driver's maintainers.";
}

void word(const FastMathLoss& fact, const Finding& finding, Wording& wording) {
  add_error(fact.error, finding, wording);
  const std::string options = joined(fact.options, " ");
  wording.details.push_back(
      fmt::format("Confirmed: from the same states, its steps are that far off with {}, and right without.", options));
  wording.evidence.push_back({"options", fact.options});
  wording.advice = fmt::format("Build without {}, unless this loss is acceptable.", options);
}

void word(const ChaoticLaunch& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The kernel amplifies rounding within one launch: a tiny change to its input moves the reference just as far.";
  wording.evidence.push_back({"parting_step", fact.parting_step});
  wording.details.emplace_back("A defect that touches only these items would not have been seen.");
  wording.advice =
      "If the kernel has a time loop, let it make one step and give `steps` in the case file, so that each is checked.";
}

void word(const Chaos& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Every step that was checked is right, but {}: the runs come apart at {}.",
                                fact.amplifies ? "the system amplifies rounding" : "rounding flips a branch",
                                steps_text(fact.parting));
  wording.evidence.push_back({"parting_step", fact.parting.first});
  wording.advice = "Compare statistics or short stretches, not final states. Neither side is the more accurate one.";
  add_sum(fact.sum, wording);
  Names horizons;
  if (fact.float_horizon) horizons.push_back(horizon_text(*fact.float_horizon) + " in float");
  if (fact.double_horizon) horizons.push_back(horizon_text(*fact.double_horizon) + " in double");
  if (!horizons.empty())
    wording.details.push_back(
        fmt::format("These items stay right to three digits for {}.", joined(horizons, " and for ")));
  if (fact.transient_items.empty()) return;
  wording.evidence.push_back({"transient_items", fact.transient_items});
  wording.details.push_back(fmt::format(
      "The chaos of {} is transient: runs from slightly different starts come to rest at different points within {}.",
      ranges_text("item", fact.transient_items), counted(fact.settling_steps, "step")));
}

void word(const SumsTooLong& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The sides differ no more than two orders of a sum can, but the sums are so long that a wrong term would look "
      "the same.";
  wording.advice = "Use REAL for every float, on a device with double precision, or give the case fewer terms.";
}

void word(const NothingToJudge& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The reference {}, so there is nothing to judge.",
                                fact.is_all_non_finite ? "gives only NaN and Inf" : "writes no result");
  wording.advice = "Check the start, the inputs and the order of the arguments.";
}

void word(const UnexplainedParting& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("The runs come apart at {}, which neither a wrong step nor the reference's own rounding explains.",
                  steps_text(fact.parting));
  wording.advice =
      "Suspect a bias too small for one step to show, or a rare state. Use REAL throughout, and fewer items or steps.";
}

void word(const WithinRounding& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fact.largest_separation == 0
          ? "Single steps agree within rounding, and the results are equal."
          : fmt::format("Single steps agree within rounding, and the results differ by at most {:.2g} of their size.",
                        fact.largest_separation);
  wording.evidence.push_back({"largest_separation", fact.largest_separation});
  wording.evidence.push_back({"score", fact.score});
  add_sum(fact.sum, wording);
  if (fact.separation == WithinRounding::Separation::cancellation) {
    wording.details.emplace_back("That much comes from cancellation, or a branch at its boundary.");
  } else if (fact.separation == WithinRounding::Separation::drift) {
    wording.details.emplace_back("That much is drift: a change of rounding alone moves the reference about as far.");
  }
  if (!fact.sensitive_items.empty()) {
    wording.details.push_back(
        fmt::format("The system does amplify rounding in {}, so another device or a longer run may differ.",
                    ranges_text("item", fact.sensitive_items)));
  }
  wording.advice =
      "If the application still differs, look at its host code and its other kernels. A defect that both sides share "
      "is invisible here.";
}

}  // namespace whydiff::kernel_facts
