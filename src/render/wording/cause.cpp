#include <fmt/core.h>

#include "render/wording/cause/kinds.h"
#include "render/wording/families.h"
#include "render/wording/metrics.h"

namespace whydiff {
namespace {

using namespace cause_facts;

constexpr const char* kRunAlone =
    "Run this operator alone on both sides, or in higher precision, to see whether it is wrong or only amplifies an "
    "earlier error.";

void word(const Operator& fact, const Finding& /*finding*/, Wording& wording) {
  wording.evidence.insert(wording.evidence.begin(), {"op_type", fact.op_type});
}

void word(const AssumedInput& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format(
      "This dump has no usable \"{}\". If that input was not the same on both sides, it is the cause instead.",
      fact.input));
  wording.evidence.push_back({"assumed_input", fact.input});
  if (!fact.may_be_cause) return;
  wording.summary =
      "The error starts here, or in the input: on the other side's input, this result is wrong beyond rounding.";
  wording.advice = "Dump the input too, or give it with --input, then compare again.";
}

void word(const RightWithChangedInput& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("The {}'s dump lacks that input, but with this change its \"{}\" is right.",
                                        name_of(fact.side), fact.tensor));
}

void word(const DoubtfulInput& fact, const Finding& /*finding*/, Wording& wording) {
  if (fact.is_given) {
    wording.summary =
        fmt::format("The dumped values here do not follow from the \"{}\" that --input gives.", fact.input);
    wording.advice =
        "Give the input that the devices were fed, with the same preprocessing and layout, and their model.";
  } else {
    wording.summary = "The dumped values here do not follow from the earlier ones, whose layout is not certain.";
    wording.advice =
        fmt::format("Give the input \"{}\" with --input, and check that the dumps are this model's.", fact.input);
  }
  wording.evidence.push_back({fact.is_given ? "doubted_input" : "missing_input", fact.input});
}

void word(const BothSidesWrong& fact, const Finding& /*finding*/, Wording& wording) {
  wording.advice = fmt::format("Both sides are wrong here, so first check that both ran {}, with these weights. {}",
                               fact.model, wording.advice);
  wording.evidence.push_back({"doubted_model", fact.model});
}

void word(const MayStartElsewhere& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.details.emplace_back("The outputs differ, but the error may start elsewhere.");
}

void word(const TracedError& fact, const Finding& /*finding*/, Wording& wording) {
  if (fact.error) wording.details.insert(wording.details.begin(), fmt::format("Here: {}.", error_text(*fact.error)));
  if (fact.shape) {
    wording.summary =
        fmt::format("Its shape is {} instead of {}.", shape_text(fact.shape->got), shape_text(fact.shape->due));
  }
  if (!fact.obstacle.empty()) {
    wording.details.push_back(
        as_sentence("It could not be recomputed, so it may or may not be wrong: " + sentence_of(fact.obstacle)));
  }
  if (!fact.is_explained) wording.advice = kRunAlone;
}

void word(const FailsOnlyUntouched& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "This output fails in the model as it is, but not when its inner tensors are made outputs. The cause was not "
      "found.";
  wording.advice = kRunAlone;
  if (!fact.error) return;
  wording.details.push_back(fmt::format("Here: {}.", error_text(*fact.error)));
  wording.evidence.insert(wording.evidence.end(), {{"cosine", fact.error->cosine},
                                                   {"relative_l2", fact.error->relative_l2},
                                                   {"nan_count", fact.error->target.nan_count},
                                                   {"inf_count", fact.error->target.inf_count}});
}

}  // namespace

bool word_cause_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<CauseFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
