#include <fmt/format.h>

#include "render/wording/kernel/steps.h"
#include "render/wording/kernel/words.h"

namespace whydiff::kernel_facts {

void word(const Jump& fact, const Finding& finding, Wording& wording) {
  const std::string variable = !fact.column.empty()    ? "column " + fact.column
                               : fact.variable.empty() ? "the value"
                                                       : fmt::format("variable [{}]", fmt::join(fact.variable, ","));
  wording.evidence.push_back({"step", fact.steps.first});
  wording.evidence.push_back({"variable", fact.variable});
  if (!fact.column.empty()) wording.evidence.push_back({"column", fact.column});
  if (fact.steps.first == 0)
    wording.details.emplace_back("That is the first saved step: check that both runs had the same start.");
  if (fact.bias) {
    wording.summary = fmt::format(
        "The difference does not start as rounding does. At step {} it is about {:.0f} times the error of one "
        "rounding, in {}, and the next steps add to it in the same direction.",
        with_commas(fact.steps.first), *fact.bias, variable);
    wording.details.emplace_back(
        "If every step was saved, suspect a slightly wrong constant. If many were skipped, or the variable is "
        "computed from much larger ones, rounding can add up like this too.");
    wording.evidence.push_back({"roundings_per_step", *fact.bias});
    wording.advice =
        "Compare the constants that this variable depends on, and save every step if you have not. If a difference "
        "of this size does not matter, give it with --atol.";
    return;
  }
  if (finding.cause != Cause::divergence) {
    wording.summary = fmt::format(
        "The difference rises at {}, first in {}, but the saved steps do not show why: it may be a defect, chaos "
        "between two of them, or the rounding of larger values.",
        steps_text(fact.steps), variable);
    wording.advice =
        "Save every step until the runs have come apart. If you already did, suspect a defect or a branch there; if "
        "a difference of this size does not matter, give it with --atol.";
    return;
  }
  wording.summary =
      fmt::format("The difference jumps at {}, first in {}, by more than rounding and its growth until then explain.",
                  steps_text(fact.steps), variable);
  if (fact.has_coarse_frames)
    wording.details.emplace_back(
        "The state changes a lot between saved steps. If you skipped some, save them all to be sure.");
  wording.advice =
      "Run that step on both sides from one saved state. If the values were printed with few digits, give their "
      "precision with "
      "--atol.";
}

void word(const SteadyGrowth& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The difference starts at rounding size and grows steadily, as in a chaotic system: the runs come apart at {}.",
      steps_text(fact.parting));
  wording.evidence.push_back({"parting_step", fact.parting.first});
  wording.advice = "Compare statistics or short stretches, not final states.";
}

void word(const OnlyNonFinite& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "Both sides hold only NaN and Inf, so there is nothing to judge.";
  wording.advice = "Check the start of the simulation.";
}

void word(const CloseTrajectories& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fact.largest_separation == 0
          ? "The trajectories are equal."
          : fmt::format("The difference starts at rounding size, never jumps, and reaches {:.2g} of an item's size.",
                        fact.largest_separation);
  wording.evidence.push_back({"largest_separation", fact.largest_separation});
  wording.advice = "If the application still differs, look at what it does with the trajectory.";
}

void word(const NoTrajectory& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fact.message;
  wording.advice = "Name the trajectories with --output-nodes.";
}

void word(const UnpairedTrajectories& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The target has nothing to pair with the reference's {}.", listed(fact.names));
  wording.advice = "Save it on the target too, or name the trajectories that decide with --output-nodes.";
}

void word(const TargetEndsEarly& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The target ends before the reference does.";
  wording.advice = "Find out why its run stopped, or save as many steps on both sides.";
}

void word(const UnequalLengths& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The sides of {} differ in length, so only its first {} were compared.", fact.tensor,
                                counted(fact.frames, "step"));
}

void word(const NoiseLeftOut& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Left out, as no more than noise around zero: {}.", counted(fact.variables, "variable"));
}

void word(const NothingWasRerun& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "This is weaker evidence than `whydiff kernel` gives: no step was run again, so a defect of a few roundings per "
      "step can pass, any defect is invisible once the runs have come apart, and a harmless branch can look like a "
      "jump.";
}

}  // namespace whydiff::kernel_facts
