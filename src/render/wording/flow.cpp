#include <fmt/core.h>

#include "findings/facts/flow.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace flow_facts;

void word(const Inside& fact, const Finding& finding, Wording& wording) {
  Names scope;
  Names places;
  Shape iterations;
  for (const auto& [node, iteration] : fact.scope) {
    scope.push_back(node);
    if (iteration) iterations.push_back(*iteration);
    places.insert(places.begin(), iteration ? fmt::format("iteration {} of {}", *iteration, node) : node);
  }
  std::string text = fmt::format("{} inside {}.", finding.nodes.size() == 1 ? "It lies" : "The fault lies",
                                 joined(places, ", inside "));
  if (!iterations.empty()) text += " Iterations count from 0.";
  if (fact.among)
    text += fmt::format(" Iterations {} to {} were checked together.", fact.among->first, fact.among->second);
  wording.details.insert(wording.details.begin(), text);
  wording.evidence.push_back({"scope", scope});
  if (!iterations.empty()) wording.evidence.push_back({"iteration", iterations.back()});
  if (iterations.size() > 1) wording.evidence.push_back({"iterations", iterations});
}

std::string_view text_of(DrawFlaw flaw) {
  switch (flaw) {
    case DrawFlaw::not_finite: return "some are not finite";
    case DrawFlaw::impossible_value: return "it never gives some of these values";
    case DrawFlaw::frequency: return "some outcome is far too frequent or too rare";
    case DrawFlaw::mean: return "their mean is too far off";
    case DrawFlaw::spread: return "their spread is too far off";
  }
  return "";
}

void word(const ImpossibleDraws& fact, const Finding& finding, Wording& wording) {
  wording.summary =
      fmt::format("The {}'s values of \"{}\" cannot be random numbers from {} ({}): {}.", name_of(fact.side),
                  finding.tensor, joined(finding.nodes, ", "), fact.op_type, text_of(fact.flaw));
  wording.advice =
      "Check that the dump holds this node's results. If so, make the random tensor an input of the model.";
  wording.evidence.push_back({"op_type", fact.op_type});
}

void word(const HeldAgainstExact& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The sides drew different random numbers. Given the target's numbers, a float64 run agrees with it.";
}

void word(const SeedingDropped& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} did not run a copy of the model with fixed random numbers correctly, so the random nodes were left in.",
      fact.spec);
}

void word(const FlatteningDropped& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} is wrong in a node that whydiff added to write out the control flow, and that the model does not have. So "
      "branches, loops and functions were each checked as one node.",
      fact.spec);
}

void word(const LoopCutShort& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The first {} of {} were judged node by node, and the rest as one node.",
                                counted(fact.iterations, "iteration"), fact.node);
}

void word(const RightWhenFlat& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The {} is right when the branches, iterations and functions of the float64 run are written out as plain nodes, "
      "and "
      "not on the model as it is. So each was checked as one node.",
      name_of(fact.side));
}

void word(const FlatRefused& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} would not run the model with its branches, iterations and functions written out as plain nodes, so the nodes "
      "that hold them were each checked as one node.",
      fact.spec);
}

void word(const OtherCourse& fact, const Finding& /*finding*/, Wording& wording) {
  const auto course = [&](std::int64_t count) {
    return fact.is_loop ? counted(count, "iteration") : count != 0 ? "the then branch" : "the else branch";
  };
  wording.summary =
      fmt::format("The {}'s result of {} matches {}, where the float64 run has {}. It was checked as one node.",
                  name_of(fact.side), fact.node, course(fact.taken), course(fact.due));
}

void word(const SeededDraws& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Both sides were given the same random numbers in place of {} ({}). The runtimes' own random numbers were not "
      "judged.",
      counted(fact.nodes.size(), "random node"), listed(fact.nodes, kNamesListed));
}

void word(const RecordedDraws& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The random numbers in the target's dump were taken as given for {}.{}", listed(fact.nodes, kNamesListed),
      fact.reference_has_others
          ? " The reference did not record the same ones, so what follows from them is compared with a float64 run."
          : "");
}

}  // namespace

bool word_flow_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<FlowFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
